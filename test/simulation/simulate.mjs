import { once } from "node:events";
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { MUTATIONS } from "./mutations.mjs";

const USAGE = `npm run simulate -- [options]

  --seeds N        how many seeds to run, each on the next scenario in turn (default 10000)
  --from N         the first seed (default 1)
  --scenario NAME  only this scenario; may be repeated
  --workers N      default: one for each core
  --trace          print every call at a port, for one seed
  --mutations      break the protocol in each listed way, and fail unless the simulation notices
  --mutation TEXT  only the mutations with this text in their name
  --dry-run        only check that each mutation still fits the code`;

/** Each worker takes the next seed that no other has. */
async function work({ url, scenarios, next, last }) {
  const { runSeed } = await import(url);
  for (let seed; (seed = Atomics.add(next, 0, 1)) <= last;)
    parentPort.postMessage(await runSeed(scenarios[seed % scenarios.length], seed));
}

async function runSeeds(url, scenarios, { from, seeds, workers }, onResult) {
  const next = new Int32Array(new SharedArrayBuffer(4)).fill(from);
  const workerData = { url, scenarios, next, last: from + seeds - 1 };
  const threads = Array.from({ length: workers }, () => new Worker(new URL(import.meta.url), { workerData }));
  const stop = () => Atomics.store(next, 0, from + seeds);
  for (const thread of threads) thread.on("message", (result) => onResult(result, stop));
  await Promise.all(threads.map((thread) => once(thread, "exit")));
}

async function simulate(url, scenarios, options) {
  const startedAt = Date.now();
  const faults = {};
  let [finished, failed] = [0, 0];
  await runSeeds(url, scenarios, options, ({ scenario, seed, failure, ...result }) => {
    for (const [fault, count] of Object.entries(result.faults)) faults[fault] = (faults[fault] ?? 0) + count;
    if (++finished % 1000 === 0) console.error(`${finished} seeds, ${failed} failed`);
    if (failure === undefined) return;
    failed++;
    console.log(`FAILED: npm run simulate -- --scenario ${scenario} --from ${seed} --trace\n${failure}\n`);
  });
  console.log(
    `Faults: ${Object.entries(faults)
      .sort()
      .map(([fault, count]) => `${fault} ${count}`)
      .join(", ")}`,
  );
  const seconds = Math.round((Date.now() - startedAt) / 1000);
  console.log(
    `${finished - failed} of ${options.seeds} seeds passed, over ${scenarios.length} scenarios, in ${seconds} s.`,
  );
  // A worker also ends, without a result, if the code under test waits for something that will never come.
  return finished - failed === options.seeds;
}

async function mutate(bundle, options, only = "") {
  let areAllCaught = true;
  for (const mutation of MUTATIONS.filter(({ name }) => name.includes(only))) {
    let first;
    await runSeeds(await bundle("seeds.ts", mutation), [mutation.scenario], options, (result, stop) => {
      if (result.failure === undefined) return;
      if (!first || result.seed < first.seed) first = result;
      stop();
    });
    const how = first && `caught by ${first.scenario} at seed ${first.seed}: ${first.failure.split("\n")[0]}`;
    console.log(`${mutation.name}\n  ${how ?? "NOT CAUGHT"}`);
    areAllCaught &&= first !== undefined;
  }
  return areAllCaught;
}

async function main() {
  const [text, flag] = [{ type: "string" }, { type: "boolean" }];
  const { values } = parseArgs({
    options: {
      seeds: text,
      from: text,
      workers: text,
      scenario: { ...text, multiple: true },
      trace: flag,
      mutations: flag,
      mutation: text,
      "dry-run": flag,
      help: flag,
    },
  });
  const { seeds = 10_000, from = 1, workers = availableParallelism() } = values;
  const options = { seeds: Number(seeds), from: Number(from), workers: Number(workers) };
  if (values.help || !Object.values(options).every((number) => Number.isInteger(number) && number > 0)) {
    console.log(USAGE);
    return values.help === true;
  }
  const { bundle, mutatedSource, removeBundles } = await import("./bundle.mjs");
  process.on("exit", removeBundles);
  if (values["dry-run"]) return MUTATIONS.every(mutatedSource);
  if (values.mutations || values.mutation) return mutate(bundle, options, values.mutation);

  const url = await bundle("seeds.ts");
  const { SCENARIOS, runSeed } = await import(url);
  const scenarios = values.scenario ?? SCENARIOS;
  if (!scenarios.every((name) => SCENARIOS.includes(name))) {
    console.error(`The scenarios are: ${SCENARIOS.join(", ")}.`);
    return false;
  }
  if (!values.trace) return simulate(url, scenarios, options);
  const { failure } = await runSeed(scenarios[options.from % scenarios.length], options.from, console.log);
  console.log(failure ?? "Passed.");
  return failure === undefined;
}

if (isMainThread) process.exitCode = (await main()) ? 0 : 1;
else await work(workerData);
