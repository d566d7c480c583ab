// Ways to break the protocol, each of which the simulation must notice. They are applied while bundling, so the product
// has no switch for them.
const attempt = "core/runtime/protocol/attempt.ts";
const garbage = "core/runtime/protocol/garbage.ts";

export const MUTATIONS = [
  {
    name: "A task commits without checking that it is still open",
    scenario: "ingestion",
    file: attempt,
    replace: `{ op: "delete", collection: "work", id, if: { version } }`,
    with: `{ op: "delete", collection: "work", id }`,
  },
  {
    name: "An actor writes its head without comparing versions",
    scenario: "triggers",
    file: attempt,
    replace: `self ? setWork(self) :`,
    with: `self ? { ...setWork(self), if: undefined } :`,
  },
  {
    name: "An attempt takes an error for proof that its commit failed, and deletes its output",
    scenario: "ingestion",
    file: attempt,
    replace: `this.staging.written.length = 0;`,
    with: `await deleteReleased(this.runtime, stagedIn(this.staging.written));`,
  },
  {
    name: "The ledger is written without a precondition",
    scenario: "ingestion",
    file: "core/io/files/ledger.ts",
    replace: `const writes = [record.replace(value, { at: value.admittedAt })];`,
    with: `const writes = [{ ...record.replace(value, { at: value.admittedAt }), if: undefined }];`,
  },
  {
    name: "A shuffle object is deleted by the first partition that has read it",
    scenario: "join",
    file: garbage,
    replace: `if (uri.endsWith(SHARED_EXTENSION) && (await isNamed(runtime, [stagedName(uri)]))) return;`,
    with: "",
  },
  {
    name: "The sweep deletes the output of an attempt that has not committed yet",
    scenario: "ingestion",
    file: garbage,
    replace: `[stagedName(uri), attempt]`,
    with: `[stagedName(uri)]`,
  },
  {
    name: "Nothing sweeps up after killed attempts",
    scenario: "ingestion",
    file: garbage,
    replace: `await pMap(page, deleteIfLost, { concurrency: PARALLEL_CALLS });`,
    with: "",
  },
  {
    name: "A partition reads the watermark after its inbox",
    scenario: "backfill",
    file: "functions/stage/group-actor.ts",
    replace: /(const inputWatermark = [^;]+;)\s+(const taken = [^;]+;)/,
    with: "$2 $1",
  },
  {
    name: "A lane's holds are read before those of the lanes upstream",
    scenario: "join",
    file: "core/runtime/progress/watermarks.ts",
    replace: /const input = await this\.input\(lane\);\s+return input === START_OF_TIME[^;]+;/,
    with: `return Math.min(await holdOf(this.#runtime, this.#scope, lane), await this.input(lane));`,
  },
  {
    name: "A file's splits go on before all of them have committed",
    scenario: "ingestion",
    file: "functions/stage/index.ts",
    replace: `if (type === "gather" && (await isStillGathering(runtime, work))) return false;`,
    with: "",
  },
  {
    name: "The tick does not publish overdue work again",
    scenario: "ingestion",
    file: "functions/tick/republish.ts",
    replace: `return [id];`,
    with: `return [];`,
  },
  {
    name: "Nothing looks for files whose event was lost",
    scenario: "ingestion",
    file: "functions/tick/sweep.ts",
    replace: `await commitAdmission(place, () => source.admit(place, recent));`,
    with: "",
  },
  {
    name: "A sink starts before the run has passed its barrier",
    scenario: "boundedRuns",
    file: "core/runtime/progress/runs.ts",
    replace: `if (deadLetters <= maxBadRows) {`,
    with: `if (true) {`,
  },
  {
    name: "A file is archived while its rows are still on their way",
    scenario: "archive",
    file: "core/io/files/archive.ts",
    replace: `return (await findWork(runtime, [fileName(uri)], 1)).length === 0;`,
    with: `return true;`,
  },
];
