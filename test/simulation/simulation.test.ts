import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { runSeed, SCENARIOS } from "./seeds.ts";

// `npm run simulate` runs ten thousand seeds and every mutation.
const QUICK_SEEDS = [1, 2, 3, 4];

test.each(SCENARIOS)("%s keeps every promise under faults", async (scenario) => {
  for (const seed of QUICK_SEEDS) expect(await runSeed(scenario, seed)).toMatchObject({ seed, failure: undefined });
});

test.each(["ingestion", "join", "destinations"])("a seed of %s replays exactly", async (scenario) => {
  const traces: string[][] = [[], [], []];
  for (const [i, seed] of [7, 8, 7].entries()) await runSeed(scenario, seed, (line) => traces[i].push(line));
  expect(traces[2]).toEqual(traces[0]);
  expect(traces[1]).not.toEqual(traces[0]);
});

const simulate = (...args: string[]) =>
  spawnSync(process.execPath, ["test/simulation/simulate.mjs", "--workers", "1", ...args], { encoding: "utf8" });

test("a broken protocol is caught", () => {
  const { status, stdout } = simulate("--mutation", "still open", "--seeds", "200");
  expect(stdout).toContain("caught by");
  expect(status).toBe(0);
});

test("every mutation still fits the code", () => {
  // Each is bundled, which fails if it does not apply, and then tried on a single seed.
  const { stdout, stderr } = simulate("--mutations", "--seeds", "1");
  expect(stderr).toBe("");
  expect(stdout.match(/caught by|NOT CAUGHT/g)!.length).toBeGreaterThanOrEqual(8);
});
