import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { runSeed, SCENARIOS } from "./seeds.ts";

// `npm run simulate` runs ten thousand seeds and every mutation.
const QUICK_SEEDS = [1, 2, 3];

test.each(SCENARIOS)("%s keeps every promise under faults", async (scenario) => {
  for (const seed of QUICK_SEEDS) expect(await runSeed(scenario, seed)).toMatchObject({ seed, failure: undefined });
});

test("a bounded group fires although a late duplicate upstream holds the watermark for a moment", async () => {
  expect(await runSeed("join", 1493)).toMatchObject({ failure: undefined });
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
  expect(simulate("--mutations", "--dry-run")).toMatchObject({ status: 0, stderr: "" });
});
