import { MINUTE_MS } from "../../core/base/time.ts";
import { type Counts, readTallies } from "../../core/runtime/protocol/tallies.ts";
import { startRun } from "../../core/runtime/progress/runs.ts";
import { readRun } from "../../core/runtime/protocol/run-records.ts";
import { describeDifference } from "../../testing/result.ts";
import { type Simulation, Violation } from "../../testing/simulation/simulation.ts";

/** Sets a pipeline up in the simulation, feeds it, and throws unless it did what it promises. */
export type Scenario = (sim: Simulation) => Promise<void>;

export interface Sale {
  /** `NAME:LINE`, so that a dead letter's file and line tell which row it is. */
  id: string;
  shop: string;
  amount: number;
  at: number;
}

export interface FeedFile {
  uri: string;
  text: string;
  sales: Sale[];
  /** Those of its unreadable lines too. */
  ids: string[];
}

export const SHOPS = ["north", "south", "east"];

/** Some are large enough to be read in splits, and a few of their rows are too large to travel in a document. */
export function makeFile({ random, project }: Simulation, name: string, { badShare = 0, version = "" } = {}): FeedFile {
  const ids = Array.from({ length: random.pick([2, 3, 8, 25]) }, (_, i) => `${name}:${i + 1}${version}`);
  const sales: Sale[] = [];
  const lines = ids.map((id, index) => {
    if (index > 0 && random.chance(badShare)) return "{not json\n";
    const at = project.clock.now() - random.between(0, random.pick([MINUTE_MS, 20 * MINUTE_MS]));
    const sale = { id, shop: random.pick(SHOPS), amount: random.between(1, 99), at };
    sales.push(sale);
    return `${JSON.stringify(sale)}\n`;
  });
  return { uri: `gs://in/${name}.jsonl`, text: lines.join(""), sales, ids };
}

export function makeFiles(sim: Simulation, options: { badShare?: number; folder?: string } = {}) {
  const { folder = "" } = options;
  return Array.from({ length: sim.random.between(1, 5) }, (_, i) => makeFile(sim, `${folder}f${i}`, options));
}

/** Mostly a moment, so that what comes next meets work under way. */
export function aWhile(sim: Simulation) {
  const { random, faults } = sim;
  return sim.pass(random.between(0, random.pick([0, 10 * faults.latencyMs, 40 * faults.latencyMs, 6 * MINUTE_MS])));
}

export async function landAll(sim: Simulation, files: FeedFile[]) {
  for (const { uri, text } of files) {
    await sim.land(uri, text);
    await aWhile(sim);
  }
}

/** User code that throws now and then, and not on the same rows when it is retried. */
export function flaky<T>({ random }: Simulation, share = 0.05) {
  return (value: T) => {
    if (random.chance(share)) throw new Error("Flaky.");
    return value;
  };
}

/** Makes a value too large for a document, so that its block is staged. */
export function padding({ random }: Simulation) {
  const length = random.pick([0, 0, 3000]);
  return "x".repeat(length);
}

export function expectSame(what: string, expected: unknown[], actual: unknown[]) {
  const text = (values: unknown[]) => values.map((value) => JSON.stringify(value));
  const difference = describeDifference(text(expected), text(actual));
  if (difference) throw new Violation(`${what}: ${difference}`);
}

export function expectThat(isSo: boolean, problem: string): asserts isSo {
  if (!isSo) throw new Violation(problem);
}

/** The IDs of the rows that are dead letters: by file and line, or by the ID that the letter quotes. */
export async function setAside(sim: Simulation) {
  return (await sim.project.deadLetters()).map(({ file, line, row, reason }) =>
    file && line
      ? `${file.slice("gs://in/".length, -".jsonl".length)}:${line}`
      : (/[\w/]+:\d+/.exec(row ?? "")?.[0] ?? reason),
  );
}

/** Every row is in the output or a dead letter, once. */
export async function expectAccountedFor(sim: Simulation, files: FeedFile[], written: unknown[]) {
  const ids = files.flatMap((file) => file.ids);
  expectSame("Rows written or set aside", ids, [...written, ...(await setAside(sim))]);
}

export async function expectCounts(actual: Counts | Promise<Counts>, expected: Counts) {
  const counts = await actual;
  const names = Object.keys(expected);
  expectSame(
    "Counts",
    Object.entries(expected),
    names.map((name) => [name, counts[name] ?? 0]),
  );
}

export function liveCounts(sim: Simulation) {
  return readTallies(sim.project.documents, "live");
}

/** Starts a bounded run, and sees it through. */
export async function runBounded(
  sim: Simulation,
  options: { maxBadRows?: number; meanwhile?: () => Promise<void> } = {},
) {
  await sim.command((runtime) => startRun(runtime, options));
  await options.meanwhile?.();
  await sim.settle();
  return (await readRun(sim.project.documents)).value!;
}
