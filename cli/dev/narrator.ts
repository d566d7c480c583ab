import { MINUTE_MS } from "../../core/base/time.ts";
import { LIVE } from "../../core/plan/plan.ts";
import type { StoredObject } from "../../core/ports/objects.ts";
import { readRun } from "../../core/runtime/protocol/run-records.ts";
import { type Counts, countsSince, readTallies } from "../../core/runtime/protocol/tallies.ts";
import type { LogEntry, Runtime } from "../../core/runtime/runtime.ts";
import { counted, grouped, say } from "../terminal/output.ts";

const MAX_FILES_NAMED = 5;

/** Tells the person at the terminal what is going on, a line at a time. */
export class Narrator {
  readonly #saidAt = new Map<string, number>();
  #told: Counts = {};
  #toldRunId: string | undefined;

  /** The tick comes far more often than in the cloud, and would repeat its warnings each time. */
  readonly log = ({ severity, message, file }: LogEntry): void => {
    const line = file === undefined ? message : `${file}: ${message}`;
    const now = Date.now();
    if (severity === "DEBUG" || severity === "INFO" || now - (this.#saidAt.get(line) ?? 0) < MINUTE_MS) return;
    this.#saidAt.set(line, now);
    say(line);
  };

  /** What was done before now is not told. */
  async begin({ documents }: Runtime): Promise<void> {
    this.#told = await readTallies(documents, LIVE);
    const { value: run } = await readRun(documents);
    this.#toldRunId = run?.counts && run.id;
  }

  landed(objects: StoredObject[]): StoredObject[] {
    if (objects.length > MAX_FILES_NAMED) say(`${counted(objects.length, "file")} landed.`);
    else for (const { uri } of objects) say(`Landed: ${uri}`);
    return objects;
  }

  async tellProgress({ documents, plan }: Runtime): Promise<void> {
    const { value: run } = await readRun(documents);
    if (run?.counts && run.id !== this.#toldRunId) {
      this.#toldRunId = run.id;
      if (run.error !== undefined) say(run.error);
      else if (!plan.isLive) say(`The run is done: ${describeRows(run.counts) || "no rows"}.`);
    }
    if (!plan.isLive) return;
    const counts = await readTallies(documents, LIVE);
    const news = describeRows(countsSince(this.#told, counts));
    this.#told = counts;
    if (news) say(`Rows: ${news}.`);
  }
}

function describeRows(counts: Counts): string {
  return Object.entries({ rowsRead: "read", rowsWritten: "written", deadLetters: "set aside" })
    .map(([name, verb]) => ({ count: counts[name] ?? 0, verb }))
    .filter(({ count }) => count > 0)
    .map(({ count, verb }) => `${grouped(count)} ${verb}`)
    .join(", ");
}
