// A month's bill at several rates: the calls are counted on a simulated clock, and priced with the list below.
import { bundle, removeBundles } from "../simulation/bundle.mjs";
import { printTable } from "./measure.mjs";

const DAY_MS = 86_400_000;
const DAYS = 30;
/** Assumed, since nothing has run on Cloud Functions: each call has 1 vCPU and 2 GiB for this long. */
const SECONDS_PER_INVOCATION = 0.3;
const SECONDS_PER_LOAD_JOB = 10;
const GIB = 2;

/** In US dollars: the price of one, and how many a month are free. */
const PRICES = {
  cpuSeconds: [0.000024, 180_000],
  gibSeconds: [0.0000025, 360_000],
  invocations: [0.4e-6, 2_000_000],
  reads: [0.03e-5, 50_000 * DAYS],
  writes: [0.09e-5, 20_000 * DAYS],
  deletes: [0.01e-5, 20_000 * DAYS],
  classA: [0.005e-3, 5000],
  classB: [0.0004e-3, 50_000],
  // A message counts as 1 KB when it is published, and again when it is delivered.
  messageBytes: [40 / 2 ** 40, 10 * 2 ** 30],
};
const SERVICES = {
  Functions: ["cpuSeconds", "gibSeconds", "invocations"],
  Firestore: ["reads", "writes", "deletes"],
  Storage: ["classA", "classB"],
  "Pub/Sub": ["messageBytes"],
};

export async function cost() {
  const { metered } = await import(await bundle("meter.ts"));
  const rows = [];
  for (const [filesPerDay, files] of [
    [0, 0],
    [100, 100],
    [10_000, 1000],
    [100_000, 2000],
    [1_000_000, 4000],
  ]) {
    const { sim, measure, storm } = await metered();
    const apartMs = DAY_MS / filesPerDay;
    // A table's burst is spent first, so that what is counted is the steady state.
    await storm(Math.min(files, 200), apartMs);
    const counted = await measure(() => (files === 0 ? sim.pass(DAY_MS) : storm(files, apartMs)));
    await sim.project.close();

    const stretches = DAYS * (files === 0 ? 1 : filesPerDay / files);
    const month = Object.fromEntries(Object.entries(counted).map(([name, count]) => [name, count * stretches]));
    month.cpuSeconds = month.invocations * SECONDS_PER_INVOCATION + month.loadJobs * SECONDS_PER_LOAD_JOB;
    month.gibSeconds = month.cpuSeconds * GIB;
    month.messageBytes = month.invocations * 2000;
    const priced = (item) => PRICES[item][0] * Math.max(month[item] - PRICES[item][1], 0);
    const dollars = Object.values(SERVICES).map((items) => items.reduce((sum, item) => sum + priced(item), 0));
    const daily = [month.invocations, month.reads + month.writes + month.deletes, month.loadJobs].map(
      (count) => count / DAYS,
    );
    rows.push([
      ...[filesPerDay, ...daily].map((count) => Math.round(count).toLocaleString("en")),
      ...[...dollars, dollars.reduce((a, b) => a + b)].map((amount) => `$${amount.toFixed(2)}`),
    ]);
  }
  removeBundles();
  printTable(
    [
      "files a day",
      "invocations a day",
      "Firestore operations a day",
      "load jobs a day",
      ...Object.keys(SERVICES),
      "a month",
    ],
    rows,
  );
}
