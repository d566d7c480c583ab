import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { HOUR_MS } from "../../../core/base/time.ts";
import { FORMAT_VERSION, listWork } from "../../../core/runtime/protocol/work.ts";
import { Simulation } from "../../../testing/simulation/simulation.ts";
import { isCounter, type KeptState, restoreState, sampled } from "./sample.ts";

const formats = Array.from({ length: FORMAT_VERSION }, (_, i) => i + 1);
const sample = (format: number): KeptState =>
  JSON.parse(readFileSync(new URL(`format-${format}.json`, import.meta.url), "utf8"));

async function opened(state: KeptState) {
  const sim = new Simulation({ seed: 2, calm: true });
  onTestFinished(() => sim.project.close());
  await restoreState(sim.project, state);
  await sim.deploy(sampled);
  return sim;
}

test.each(formats)("a run that format %i left half done is finished", async (format) => {
  const state = sample(format);
  for (const kind of ["~task~", "~part~", "~entry~", "~head~", "dead~"])
    expect(state.documents.map(({ id }) => id).join()).toContain(kind);
  const sim = await opened(state);
  // The ledger must still know this file.
  await sim.land("gs://in/b.jsonl", (await sim.project.files("gs://in/b"))["gs://in/b.jsonl"]);
  await sim.finish();
  const { project } = sim;
  const loaded = (await project.rows("kept.numbers")).map(({ n }) => Number(n)).sort((a, b) => a - b);
  expect(loaded).toEqual(Array.from({ length: 60 }, (_, i) => i + 1));
  expect((await project.jsonLines("gs://out/sums")).sort()).toEqual([
    ["even", 930],
    ["odd", 900],
  ]);
  expect((await project.jsonLines("gs://out/counts")).sort()).toEqual([
    ["even", 30],
    ["odd", 30],
  ]);
  expect(await project.deadLetters()).toMatchObject([{ file: "gs://in/a.jsonl", line: 16 }]);
  expect(await project.files("gs://in/")).toEqual({});
});

test("everything but the counters carries its format", () => {
  const unmarked = sample(FORMAT_VERSION).documents.filter(({ body }) => JSON.parse(body).format !== FORMAT_VERSION);
  expect(unmarked.filter(({ id }) => !isCounter(id))).toEqual([]);
});

test("work in a later format is held and reported, and none of it is lost", async () => {
  const state = sample(FORMAT_VERSION);
  const later = state.documents.filter(({ id }) => id.startsWith("live~") && !id.includes("~head~clock"));
  for (const document of later)
    document.body = JSON.stringify({ ...JSON.parse(document.body), format: FORMAT_VERSION + 1 });
  const sim = await opened(state);
  await sim.pass(HOUR_MS);
  const kept = new Map((await listWork(sim.ports, "live~", 1000)).map(({ id, envelope }) => [id, envelope.data]));
  for (const { id, body } of later) expect([id, kept.has(id), kept.get(id)]).toEqual([id, true, JSON.parse(body).data]);
  expect(new Set(sim.project.logs.map(({ event }) => event))).toEqual(new Set(["held"]));
  expect(await sim.project.tables()).toEqual([]);
});
