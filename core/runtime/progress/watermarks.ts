import { END_OF_TIME, START_OF_TIME } from "../../base/time.ts";
import { getOrCreate } from "../../base/values.ts";
import { isGlobal } from "../../model/windows.ts";
import type { GroupNode, SourceNode } from "../../plan/graph.ts";
import { type Lane, LIVE } from "../../plan/plan.ts";
import { unless } from "../../ports/service-error.ts";
import { type LiveRecord, readLive } from "../protocol/run-records.ts";
import { laneField, listWork, loadWork, workId } from "../protocol/work.ts";
import type { Runtime } from "../runtime.ts";
import { sourceWatermark } from "./source-clock.ts";

/**
 * One reading of a scope's watermarks:
 *
 *     input(lane)  = the least output of the lanes upstream, or a source's own watermark
 *     output(lane) = the least of input(lane) and the holds of all the work in the lane
 *
 * Work only ever moves downstream, in one commit. So reading each lane after those upstream of it misses none.
 */
export class Watermarks {
  readonly #runtime: Runtime;
  readonly #scope: string;
  readonly #inputs = new Map<Lane, Promise<number>>();
  readonly #outputs = new Map<Lane, Promise<number>>();
  #live: Promise<LiveRecord | undefined> | undefined;

  constructor(runtime: Runtime, scope: string) {
    this.#runtime = runtime;
    this.#scope = scope;
  }

  input(lane: Lane): Promise<number> {
    return getOrCreate(this.#inputs, lane, () =>
      lane.node.role === "source"
        ? this.#ofSource(lane as Lane<SourceNode>)
        : least(lane.upstream.map((each) => this.output(each))),
    );
  }

  output(lane: Lane): Promise<number> {
    return getOrCreate(this.#outputs, lane, async () => {
      const input = await this.input(lane);
      return input === START_OF_TIME ? input : Math.min(input, await holdOf(this.#runtime, this.#scope, lane));
    });
  }

  /** How far all of a stage's side inputs are complete. */
  sides(lane: Lane): Promise<number> {
    const read = lane.views.filter((view) => this.#scope === LIVE || this.#runtime.plan.runsIn(this.#scope, view.node));
    return least(read.map((view) => this.#ofView(view)));
  }

  /** The scope that holds a side input's entries, or undefined if none does yet. */
  async scopeOfView(view: Lane): Promise<string | undefined> {
    if (this.#scope !== LIVE || !view.node.traits.bounded) return this.#scope;
    const lookup = (await this.#readLive())?.lookup;
    return lookup && this.#runtime.plan.sharesLookupsWith(lookup.signature) ? lookup.runId : undefined;
  }

  async #ofView(view: Lane): Promise<number> {
    const scope = await this.scopeOfView(view);
    if (scope !== this.#scope) return scope === undefined ? START_OF_TIME : END_OF_TIME;
    if (view.node.traits.bounded || fillsByWindow(view)) return this.output(view);
    // The global window never ends, so it is ready with its first element.
    const entries = await listWork(this.#runtime, `${laneField(scope, view.key)}~`, 1);
    return entries.length > 0 ? END_OF_TIME : START_OF_TIME;
  }

  async #ofSource(lane: Lane<SourceNode>): Promise<number> {
    if (!lane.node.traits.bounded) return sourceWatermark(this.#runtime, lane);
    return this.#scope !== LIVE || (await this.#readLive())?.seeded.includes(lane.key) ? END_OF_TIME : START_OF_TIME;
  }

  #readLive(): Promise<LiveRecord | undefined> {
    return (this.#live ??= readLive(this.#runtime.documents).then((live) => live.value));
  }
}

async function least(watermarks: Promise<number>[]): Promise<number> {
  return Math.min(END_OF_TIME, ...(await Promise.all(watermarks)));
}

/** The least hold of all the work in a lane. */
export async function holdOf({ documents }: Runtime, scope: string, lane: Lane): Promise<number> {
  const query = { by: "hold", lane: laneField(scope, lane.key), atMost: END_OF_TIME, limit: 1 } as const;
  const [first] = await documents.list({ collection: "work", ...query });
  return first?.fields.hold ?? END_OF_TIME;
}

/** Whether anything downstream waits for this lane's watermark. Plain ingestion never pays for one. */
export function isAwaited(lane: Lane): boolean {
  return lane.downstream.some(
    (next) =>
      next.node.role === "group" || next.node.role === "view" || next.views.some(fillsByWindow) || isAwaited(next),
  );
}

/** Whether a side input becomes ready, and expires, a window at a time. */
export function fillsByWindow({ node: { traits } }: Lane): boolean {
  return !traits.bounded && !isGlobal(traits.windowing);
}

/** The furthest that a group's watermark is known to have got. A backfill or a replay can hold its input behind that. */
export async function watermarkReached(runtime: Runtime, scope: string, lane: Lane<GroupNode>): Promise<number> {
  const { partitions } = lane.node;
  const heads = await listWork(runtime, workId({ scope, laneKey: lane.key, kind: "head", name: "" }), partitions);
  const loading = heads.map((head) => unless("not-found", loadWork<{ watermark: number } | undefined>(runtime, head)));
  const reached = (await Promise.all(loading)).map((head) => head?.data?.watermark ?? START_OF_TIME);
  return Math.max(await new Watermarks(runtime, scope).input(lane), ...reached);
}
