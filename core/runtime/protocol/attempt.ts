import pMap from "p-map";
import { messageOf } from "../../base/errors.ts";
import { backoffMs, MINUTE_MS, SECOND_MS } from "../../base/time.ts";
import { LIVE } from "../../plan/plan.ts";
import type { IndexedFields, Write } from "../../ports/documents.ts";
import { isServiceError, ServiceError, unless } from "../../ports/service-error.ts";
import type { LogEntry, Runtime } from "../runtime.ts";
import { wake } from "./delivery.ts";
import { deleteReleased, PARALLEL_CALLS } from "./garbage.ts";
import { failRun } from "./run-records.ts";
import { stagedIn, Staging } from "./staging.ts";
import { type Counts, tallyWrites } from "./tallies.ts";
import {
  addressOf,
  type Envelope,
  FORMAT_VERSION,
  getWork,
  type LoadedWork,
  loadWork,
  type NewWork,
  packWork,
  PARKED,
  setWork,
  type Work,
} from "./work.ts";

/** Work whose attempts vanish this many times in a row is taken to be killing its process. */
const MAX_EXPIRIES = 5;
/** The share of the timeout after which an attempt starts to save its progress. */
const WORKING_SHARE = 0.6;
/** How much data the new work of one commit may hold between it, of the 10 MiB that Firestore allows. */
const INLINE_BUDGET = 4 * 1024 * 1024;
const LEASE_MARGIN_MS = 30 * SECOND_MS;

/** One atomic change. */
export interface Changes {
  /** What the leased document becomes. Undefined deletes it. */
  self: Omit<NewWork, "id"> | undefined;
  /** Whether this attempt goes on working afterwards. */
  keepLease?: boolean;
  create?: NewWork[];
  /** Each must still exist. */
  remove?: LoadedWork<unknown>[];
  writes?: Write[];
  counts?: Counts;
  wake?: string[];
}

/** Whether a message for this work should be ignored now. */
export function isUnavailable({ envelope }: Work, now: number): boolean {
  const { parked, format, lease, notBefore = 0 } = envelope;
  return parked === true || format > FORMAT_VERSION || now < Math.max(lease?.until ?? 0, notBefore);
}

/**
 * One try at a task or an actor. Its every write requires the document to be as it left it, so of two attempts only
 * one can commit, and the lease merely saves wasted effort.
 */
export class Attempt {
  readonly runtime: Runtime;
  readonly scope: string;
  readonly staging: Staging;
  readonly #token: string;
  readonly #startedAt: number;
  #work: Work;
  #data: unknown;
  #isOver = false;

  private constructor(runtime: Runtime, work: Work, startedAt: number) {
    this.runtime = runtime;
    this.scope = addressOf(work.id).scope;
    this.#token = runtime.clock.nonce();
    this.staging = new Staging(runtime, this.#token);
    this.#startedAt = startedAt;
    this.#work = work;
  }

  /** Leases `work` and runs `body`, which must end by committing. Whatever it throws is recorded on the work. */
  static async run<Data>(
    runtime: Runtime,
    work: Work,
    body: (attempt: Attempt, data: Data) => Promise<void>,
  ): Promise<void> {
    const attempt = new Attempt(runtime, work, runtime.clock.now());
    const expiries = (work.envelope.expiries ?? 0) + (work.envelope.lease ? 1 : 0);
    if (expiries >= MAX_EXPIRIES) {
      const file = work.envelope.origin?.file?.uri;
      const what = file ?? `work in ${addressOf(work.id).laneKey}`;
      const problem = `The process died or timed out ${expiries} times in a row on ${what}.`;
      const { error } = work.envelope;
      return error === undefined ? attempt.#giveUp(problem) : attempt.#giveUp(`${problem} Last error: ${error}`, error);
    }
    const leased = attempt.#leased({ ...work, envelope: { ...work.envelope, expiries } });
    if (!(await attempt.#rewrite(leased)) && !(await attempt.#findOwnLease())) return;
    try {
      attempt.#data = (await loadWork(runtime, attempt.#work)).data;
      await body(attempt, attempt.#data as Data);
    } catch (error) {
      await attempt.#fail(error);
    }
  }

  get work(): Work {
    return this.#work;
  }

  timeIsShort(): boolean {
    return this.runtime.clock.now() - this.#startedAt > this.runtime.settings.timeoutMs * WORKING_SHARE;
  }

  /** Throws unless this attempt could still commit. What it has read until now is then no later than its lease. */
  async confirm(): Promise<void> {
    if ((await getWork(this.runtime, this.#work.id))?.version !== this.#work.version)
      throw new ServiceError("conflict", `${this.#work.id} has been taken over.`);
  }

  log(severity: LogEntry["severity"], event: string, message: string): void {
    const { id, envelope } = this.#work;
    const stage = this.runtime.plan.laneByKey(addressOf(id).laneKey)?.node.name;
    this.runtime.log({ severity, event, message, stage, task: id, file: envelope.origin?.file?.uri });
  }

  async commit(changes: Changes): Promise<void> {
    const { runtime, staging } = this;
    const { id, version } = this.#work;
    const { remove = [] } = changes;
    const { create = [] } = changes;
    const pack = (work: NewWork): Promise<LoadedWork<unknown>> =>
      packWork(work, staging, INLINE_BUDGET / create.length);
    const created = await pMap(create, pack, { concurrency: PARALLEL_CALLS });
    const packed = changes.self && { ...(await packWork({ ...changes.self, id }, staging)), version };
    const self = packed && (changes.keepLease ? this.#leased(packed) : packed);

    const newVersion = await runtime.documents.commit([
      self ? setWork(self) : { op: "delete", collection: "work", id, if: { version } },
      ...created.map(setWork),
      ...remove.map((work): Write => ({ op: "delete", collection: "work", id: work.id, if: "present" })),
      ...(changes.writes ?? []),
      ...tallyWrites(this.scope, id, changes.counts ?? {}),
    ]);

    const objectsOf = (work: LoadedWork<unknown> | undefined): unknown => [work?.data, work?.envelope.spilled];
    const released = stagedIn([
      staging.written.splice(0),
      [{ ...this.#work, data: this.#data }, ...remove].map(objectsOf),
    ]);
    for (const uri of stagedIn([packed, ...created].map(objectsOf))) released.delete(uri);
    this.#isOver = !changes.keepLease;
    this.#data = packed?.data;
    if (self) this.#work = { ...self, version: newVersion };
    await this.#bestEffort(wake(runtime, changes.wake ?? []));
    await this.#bestEffort(staging.abortUnfinished().then(() => deleteReleased(runtime, released)));
  }

  #leased(work: Work): Work {
    const until = this.#startedAt + this.runtime.settings.timeoutMs + LEASE_MARGIN_MS;
    const { fields, envelope } = unleased(work);
    return {
      ...work,
      fields: { ...fields, dueAt: until, names: [...(fields.names ?? []), this.#token] },
      envelope: { ...envelope, lease: { attempt: this.#token, until } },
    };
  }

  /** False if the document has moved on, perhaps by this very write. */
  async #rewrite(work: Work): Promise<boolean> {
    const version = await unless("conflict", this.runtime.documents.commit([setWork(work)]));
    if (version !== undefined) this.#work = { ...work, version };
    return version !== undefined;
  }

  /** After a write whose outcome is unknown, goes on from the stored document if it bears this attempt's lease. */
  async #findOwnLease(): Promise<boolean> {
    const stored = await getWork(this.runtime, this.#work.id);
    if (stored?.envelope.lease?.attempt !== this.#token) return false;
    this.#work = stored;
    return true;
  }

  /** Ends the lease. Only when that succeeds is it certain that no commit of this attempt took effect. */
  async #release(fields: IndexedFields, envelope: Partial<Envelope>): Promise<boolean> {
    const work = unleased(this.#work);
    const changed = { fields: { ...work.fields, ...fields }, envelope: { ...work.envelope, ...envelope } };
    if (!(await this.#rewrite({ ...work, ...changed }))) return false;
    await this.#bestEffort(deleteReleased(this.runtime, stagedIn(this.staging.written)));
    return true;
  }

  async #fail(error: unknown): Promise<void> {
    await this.staging.abortUnfinished();
    if (this.#isOver) throw error;
    const isConflict = isServiceError(error, "conflict");
    if (!isConflict && !isServiceError(error, "transient")) return this.#giveUp(messageOf(error), error);

    const failures = (this.#work.envelope.failures ?? 0) + 1;
    // A conflict means that something read has changed, so another try can start at once.
    const waitMs = isConflict && failures < 5 ? 0 : backoffMs(failures, SECOND_MS, 10 * MINUTE_MS);
    const dueAt = this.runtime.clock.now() + waitMs;
    const notBefore = waitMs > 0 ? dueAt : undefined;
    const release = (): Promise<boolean> => this.#release({ dueAt }, { failures, notBefore, error: messageOf(error) });
    if (!(await release())) {
      // The commit that seemed to fail may have taken effect, and then it names these objects.
      this.staging.written.length = 0;
      if (!(await this.#findOwnLease()) || !(await release())) return;
    }
    if (waitMs === 0) await wake(this.runtime, [this.#work.id]);
    else this.log("WARNING", "retry", messageOf(error));
  }

  /** Parks event-driven work, or fails a bounded run. */
  async #giveUp(error: string, cause?: unknown): Promise<void> {
    const isLive = this.scope === LIVE;
    const names = [...(unleased(this.#work).fields.names ?? []), PARKED];
    // Rewriting first proves that this is no zombie, tripping over objects that its successor has cleaned up.
    const fields = isLive
      ? { dueAt: undefined, wakeAt: undefined, hold: this.#holdWhileParked(), names }
      : { dueAt: this.runtime.clock.now() + MINUTE_MS };
    if (!(await this.#release(fields, { parked: isLive, error }))) return;
    // Any other message may quote a row.
    const detail = cause === undefined || cause instanceof ServiceError ? error : "`weirflow status` has the error.";
    this.log("ERROR", isLive ? "parked" : "run-failed", `${isLive ? "Work was parked" : "The run failed"}: ${detail}`);
    if (!isLive) await failRun(this.runtime.documents, this.scope, error);
  }

  /** A parked file blocks nothing. A partition must keep its windows open, and bounded input must not look complete. */
  #holdWhileParked(): number | undefined {
    const { kind, laneKey } = addressOf(this.#work.id);
    return kind === "head" || this.runtime.plan.laneByKey(laneKey)?.node.traits.bounded
      ? this.#work.fields.hold
      : undefined;
  }

  /** The tick and the sweep make up for whatever fails here. */
  async #bestEffort(call: Promise<void>): Promise<void> {
    try {
      await call;
    } catch (error) {
      if (!(error instanceof ServiceError)) throw error;
      this.log("WARNING", "retry", error.message);
    }
  }
}

export function unleased(work: Work): Work {
  const { lease, ...envelope } = work.envelope;
  const names = work.fields.names?.filter((name) => name !== lease?.attempt);
  return { ...work, fields: { ...work.fields, names }, envelope };
}
