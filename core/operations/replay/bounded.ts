// A bounded run's dead letters go through in a run of their own, which only ever adds to what is there.
import { START_OF_TIME } from "../../base/time.ts";
import type { GraphNode } from "../../plan/graph.ts";
import { type Lane, LIVE, type Plan } from "../../plan/plan.ts";
import type { Write } from "../../ports/documents.ts";
import { advanceRun } from "../../runtime/progress/advance.ts";
import { closeRun, firstWork } from "../../runtime/progress/runs.ts";
import { commitWork } from "../../runtime/protocol/delivery.ts";
import { isOpen, readRun, type RunRecord } from "../../runtime/protocol/run-records.ts";
import type { NewWork } from "../../runtime/protocol/work.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { laneOfLetters, reachedFrom } from "./reentry.ts";
import { countOf, type Letters, NO_STAGE, type ReplayReport, scopeOf } from "./report.ts";
import { allLetters, redelivery, replayTask, survey } from "./work.ts";

interface Start {
  create: NewWork[];
  wake: string[];
  writes: Write[];
  rows: number;
  run: Pick<RunRecord, "state" | "replayed">;
}

const overwrites = (node: GraphNode): boolean => node.role === "sink" && node.sink.overwrites === true;

export async function replayInRun(runtime: Runtime, report: ReplayReport): Promise<void> {
  const { plan, clock } = runtime;
  // Read before the letters: if they change after this, so does the record, and nothing starts.
  const last = await readRun(runtime.documents);
  if (last.value?.discard) return closeRun(runtime, last.value.id).then(() => replayInRun(runtime, report));
  const documents = (await allLetters(runtime)).filter((document) => scopeOf(document) !== LIVE);
  if (isOpen(last.value)) {
    if (last.value.isReplay && last.value.signature === plan.signature) report.runId = last.value.id;
    else report.stay('A run is not finished. Let it end, or resume it with "weirflow run".', countOf(documents));
    return;
  }

  const id = `run-${clock.nonce()}`;
  const start =
    refusedBatches(runtime, id, documents, report) ?? (await badRows(runtime, id, documents, last.value?.id, report));
  if (!start) return;
  const run: RunRecord = {
    ...start.run,
    id,
    signature: plan.signature,
    laneKeys: plan.lanesIn(id).map(({ key }) => key),
    startedAt: clock.now(),
    maxBadRows: Number.MAX_SAFE_INTEGER,
    isReplay: true,
  };
  if (!(await commitWork(runtime, start, [last.replace(run), ...start.writes])))
    return report.stay("Another run has just started. Try again when it has ended.", start.rows);
  Object.assign(report, { rows: start.rows, runId: id });
  if (run.state === "committing") await advanceRun(runtime);
}

/** Their letters leave at once, so this run starts past the barrier, where it cannot be abandoned. */
function refusedBatches(runtime: Runtime, id: string, documents: Letters[], report: ReplayReport): Start | undefined {
  const taken = documents.flatMap((document) => {
    const lane = document.data.redeliver && laneOfLetters(runtime.plan, document.data.laneKey);
    return lane && !overwrites(lane.node) ? [{ document, ...redelivery(runtime, id, lane, document) }] : [];
  });
  if (taken.length === 0) return undefined;
  const others = documents.filter((each) => !taken.some(({ document }) => document === each));
  report.stay("The batches that were refused go first. Replay again for these.", countOf(others));
  return {
    create: taken.flatMap(({ create }) => create),
    wake: [],
    writes: taken.map(({ removal }) => removal),
    rows: countOf(taken.map(({ document }) => document)),
    run: { state: "committing", replayed: [] },
  };
}

/** It takes all of an earlier run's letters or none, since they are deleted together once it is done. */
async function badRows(
  runtime: Runtime,
  id: string,
  documents: Letters[],
  latestRun: string | undefined,
  report: ReplayReport,
): Promise<Start | undefined> {
  const { plan } = runtime;
  const taken: { document: Letters; lane: Lane }[] = [];
  let rows = 0;
  for (const scope of new Set(documents.map(scopeOf))) {
    const own = documents.filter((document) => scopeOf(document) === scope);
    const lanes = own.flatMap(({ data }) => laneOfLetters(plan, data.laneKey) ?? []);
    const obstacle = lanes.length < own.length ? NO_STAGE : obstacleTo(plan, [...new Set(lanes)], scope === latestRun);
    if (obstacle !== undefined) {
      report.stay(obstacle, countOf(own));
      continue;
    }
    const before = rows;
    for (const [i, document] of own.entries()) rows += await survey(runtime, document, lanes[i], report);
    if (rows > before) for (const [i, document] of own.entries()) taken.push({ document, lane: lanes[i] });
  }
  if (taken.length === 0) return undefined;
  const create = [
    ...firstWork(
      runtime,
      id,
      sideLanes(
        plan,
        taken.map(({ lane }) => lane),
      ),
    ).create,
    ...taken.map(({ document, lane }) => replayTask(runtime, id, START_OF_TIME, lane, document)),
  ];
  const replayed = [...new Set(taken.map(({ document }) => scopeOf(document)))];
  return { create, wake: create.map((task) => task.id), writes: [], rows, run: { state: "running", replayed } };
}

/** The lanes that must run again to give `lanes` their side inputs. */
function sideLanes(plan: Plan, lanes: Lane[]): Lane[] {
  const below = new Set(lanes);
  for (const lane of below) for (const next of lane.downstream) below.add(next);
  const needed = new Set([...below].flatMap((lane) => lane.views));
  for (const lane of needed) for (const before of [...lane.upstream, ...lane.views]) needed.add(before);
  return plan.lanes.filter((lane) => needed.has(lane));
}

function obstacleTo(plan: Plan, lanes: Lane[], isLatestRun: boolean): string | undefined {
  const reached = (from: Lane[]): GraphNode[] => from.flatMap(({ node }) => reachedFrom(plan, node));
  if (lanes.some(({ node }) => node.role === "sink"))
    return "Their batch was to replace its table, and a replay only adds. Run the pipeline again.";
  if (!isLatestRun && reached(lanes).some(overwrites))
    return "A later run may have replaced the output that they were missing from. Running the pipeline again takes them in.";
  if (reached(sideLanes(plan, lanes)).some(({ role }) => role === "sink"))
    return "They need a side input that cannot be read again without writing its rows twice. Run the pipeline again.";
  return undefined;
}
