import { fromFiles, jsonl, pipeline, toFiles, watchFiles, type WatchOptions } from "weirflow";
import { releaseFile } from "../../../core/io/files/file-commands.ts";
import { replay } from "../../../core/operations/replay/index.ts";
import { isDrained, setMode } from "../../../core/runtime/progress/mode.ts";
import { listParked, unpark } from "../../../core/runtime/protocol/parked.ts";
import { startRun } from "../../../core/runtime/progress/runs.ts";
import { isOpen, readRun } from "../../../core/runtime/protocol/run-records.ts";
import type { Simulation } from "../../../testing/simulation/simulation.ts";
import {
  aWhile,
  expectAccountedFor,
  expectCounts,
  expectSame,
  expectThat,
  flaky,
  landAll,
  liveCounts,
  makeFile,
  makeFiles,
  runBounded,
  type Sale,
  type Scenario,
  setAside,
} from "../feed.ts";

function copying(options: WatchOptions = {}) {
  return pipeline("copy", (p) =>
    p.read(watchFiles("gs://in/**/*.jsonl", jsonl<Sale>(), options)).write(toFiles("gs://out/", jsonl())),
  );
}

async function writtenIds(sim: Simulation, prefix = "gs://out/") {
  return (await sim.project.jsonLines<Sale>(prefix)).map(({ id }) => id);
}

export const fileScenarios: Record<string, Scenario> = {
  /** Random user code feeds two sinks, which must agree, and a step is added by a redeploy on the way. */
  async ingestion(sim) {
    const revision = (hasExtraStep: boolean) =>
      pipeline("ingestion", (p) => {
        const read = p.read(watchFiles("gs://in/*.jsonl", jsonl<Sale>()));
        const rolled = (hasExtraStep ? read.map((sale) => ({ ...sale })) : read)
          .map(flaky(sim))
          .map(({ id }, { count }) => (count("rolled"), { id, roll: sim.random.nonce() }));
        rolled.write(toFiles("gs://out/", jsonl()));
        rolled.reshuffle().write(toFiles("gs://twin/", jsonl()));
      });
    await sim.deploy(revision(false));
    const files = makeFiles(sim, { badShare: 0.05 });
    await landAll(sim, files.slice(0, 2));
    await sim.deploy(revision(true));
    await landAll(sim, [...files.slice(2), files[0]]);
    await sim.finish();
    // The second landing of the first file has the same bytes, so it must change nothing even in mid-read.
    const written = await writtenIds(sim);
    await expectAccountedFor(sim, files, written);
    expectSame("The two sinks", await sim.project.jsonLines("gs://out/"), await sim.project.jsonLines("gs://twin/"));
    const rowsRead = files.flatMap((file) => file.ids).length;
    await expectCounts(liveCounts(sim), { rowsRead, rowsWritten: 2 * written.length, "user:rolled": written.length });
  },

  /** Each version of a file is in whole or not at all, and the last is in unless it is held. */
  async overwrites(sim) {
    const onChange = sim.random.pick(["hold", "append"] as const);
    await sim.deploy(copying({ onChange }));
    const versions = ["a", "b", "c"].map((version) => makeFile(sim, "changing", { version }));
    const deleted = makeFile(sim, "deleted");
    await landAll(sim, [deleted]);
    await sim.project.objects.delete(deleted.uri);
    await landAll(sim, versions);
    await sim.finish();
    const isHeld = (await sim.project.deadLetters()).some(({ reason }) => reason.includes("held"));
    const before = await writtenIds(sim);
    const versionsIn = versions.filter(({ ids }) => before.includes(ids[0])).length;
    expectThat(onChange === "append" ? !isHeld : versionsIn === 1, `${versionsIn} versions went in.`);
    if (isHeld) await sim.command((runtime) => releaseFile(runtime, versions[0].uri));
    await sim.finish();
    const written = await writtenIds(sim);
    const taken = [...versions, deleted].filter((file) => file === versions[2] || written.includes(file.ids[0]));
    expectSame(
      "Whole versions",
      taken.flatMap((file) => file.ids),
      written,
    );
    const letters = await sim.project.deadLetters();
    expectThat(
      letters.every(({ file }) => file === deleted.uri || onChange === "append"),
      "A stale letter was left.",
    );
  },

  /** Replays that overlap each other and the feed send each dead letter through once. */
  async replays(sim) {
    const revision = (share: number) =>
      pipeline("replays", (p) =>
        p
          .read(watchFiles("gs://in/*.jsonl", jsonl<Sale>()))
          .map(flaky(sim, share))
          .write(toFiles("gs://out/", jsonl())),
      );
    await sim.deploy(revision(0.3));
    const files = makeFiles(sim);
    for (const file of files) {
      await landAll(sim, [file]);
      await sim.command(replay);
    }
    await sim.deploy(revision(0));
    await sim.finish();
    await sim.command((runtime) => Promise.all([replay(runtime), replay(runtime)]));
    await sim.finish();
    expectSame(
      "Rows",
      files.flatMap((file) => file.ids),
      await writtenIds(sim),
    );
  },

  /** Each run starts as soon as the last is over, beside that one's zombies, and its files must be the only ones. */
  async reruns(sim) {
    await sim.deploy(
      pipeline("reruns", (p) =>
        p.read(fromFiles("gs://in/*.jsonl", jsonl<Sale>())).write(toFiles("gs://out/", jsonl())),
      ),
    );
    const ids = ["a", "b", "c"];
    // With one input file, every run writes the same name.
    const isOneFile = sim.random.chance(0.5);
    for (const id of ids) {
      sim.project.objects.put(`gs://in/${isOneFile ? "only" : id}.jsonl`, JSON.stringify({ id }));
      await sim.command(startRun);
      while (isOpen((await readRun(sim.project.documents)).value)) await sim.pass(10_000);
    }
    await sim.finish();
    expectSame("Rows", isOneFile ? ids.slice(-1) : ids, await writtenIds(sim));
  },

  async poison(sim) {
    await sim.deploy(copying());
    const files = makeFiles(sim);
    const poison = makeFile(sim, "poison");
    sim.poison.add(poison.uri);
    await landAll(sim, [poison, ...files]);
    await sim.settle();
    await expectAccountedFor(sim, files, await afterSweep(sim));
    const parked = (await listParked(sim.ports)).map(({ envelope }) => envelope.origin?.file?.uri);
    expectSame("Parked files", [poison.uri], [...new Set(parked)]);
    sim.poison.clear();
    await sim.command((runtime) => unpark(runtime));
    await sim.finish();
    await expectAccountedFor(sim, [poison, ...files], await writtenIds(sim));
  },

  /** No row of a folder leaves its stage before the marker, and then all do in one commit. */
  async markers(sim) {
    await sim.deploy(copying({ waitFor: "_SUCCESS" }));
    const [first, second, unfinished] = ["a/", "b/", "c/"].map((folder) => makeFiles(sim, { folder, badShare: 0.05 }));
    const entriesByCommit: number[] = [];
    sim.onCall = async ({ name, args }) => {
      const writes = name === "documents.commit" ? (args[0] as { id: string; if?: unknown }[]) : [];
      const entries = writes.filter((write) => write.id.includes("~entry~") && write.if === "absent");
      if (entries.length > 0) entriesByCommit.push(entries.length);
    };
    await landAll(sim, [...first, ...unfinished, ...second]);
    expectSame("Rows before any marker", [], entriesByCommit);
    await sim.land("gs://in/a/_SUCCESS", "");
    await aWhile(sim);
    await sim.land("gs://in/b/_SUCCESS", "");
    await sim.finish();
    await expectAccountedFor(sim, [...first, ...second], await writtenIds(sim));
    const isWhole = (entries: number) => entries === first.length || entries === second.length;
    expectThat(entriesByCommit.every(isWhole), `A folder went on in pieces: ${entriesByCommit.join()}.`);
  },

  async archive(sim) {
    await sim.deploy(copying({ archiveTo: "gs://in/done" }));
    const files = makeFiles(sim, { badShare: 0.05 });
    sim.onCall = async ({ name, args }) => {
      const file = files.find(({ uri }) => /objects\.(copy|delete)/.test(name) && uri === args[0]);
      if (!file) return;
      const settled = [...(await writtenIds(sim)), ...(await setAside(sim))];
      if (!file.ids.every((id) => settled.includes(id))) sim.violate(`${file.uri} was moved before its rows were in.`);
    };
    await landAll(sim, [...files, files[0]]);
    await sim.finish();
    await expectAccountedFor(sim, files, await writtenIds(sim));
    const moved = files.map(({ uri, text }) => [uri.replace("in/", "in/done/"), text]);
    expectSame("The bucket", moved, Object.entries(await sim.project.files("gs://in/")));
  },

  async pauses(sim) {
    await sim.deploy(copying());
    const [early, late] = ["a/", "b/"].map((folder) => makeFiles(sim, { folder }));
    const mode = sim.random.pick(["paused", "draining"] as const);
    await landAll(sim, early);
    await sim.command((runtime) => setMode(runtime, mode));
    // Longer than clocks are wrong.
    await sim.pass(60_000);
    await landAll(sim, late);
    await sim.pass(sim.random.between(0, 20 * 60_000));
    if (mode === "draining") {
      await sim.settle();
      expectThat(await sim.command(isDrained), "The drain does not end.");
    }
    expectSame(
      "Rows let in too soon",
      [],
      (await writtenIds(sim)).filter((id) => id.startsWith("b/")),
    );
    await sim.command((runtime) => setMode(runtime, "running"));
    await sim.finish();
    await expectAccountedFor(sim, [...early, ...late], await writtenIds(sim));
  },

  /** A bad row fails a bounded run before anything is written, and the next run replaces the output. */
  async boundedRuns(sim) {
    await sim.deploy(
      pipeline("bounded", (p) =>
        p.read(fromFiles("gs://in/*.jsonl", jsonl<Sale>())).reshuffle().write(toFiles("gs://out/", jsonl())),
      ),
    );
    const files = makeFiles(sim, { badShare: 0.04 });
    for (const { uri, text } of files) sim.project.objects.put(uri, text);
    const bad = files.flatMap((file) => file.ids).length - files.flatMap((file) => file.sales).length;
    if (bad > 0) {
      const run = await runBounded(sim, { maxBadRows: bad - 1 });
      expectThat(run.state === "failed", `A run with ${bad} bad rows is ${run.state}.`);
      expectSame("What a failed run left", [], [...(await writtenIds(sim)), ...(await setAside(sim))]);
    }
    const run = await runBounded(sim, { maxBadRows: bad });
    await sim.finish();
    expectThat(run.state === "done", `The run is ${run.state}: ${run.error}`);
    const written = await writtenIds(sim);
    await expectAccountedFor(sim, files, written);
    await expectCounts(run.counts!, { rowsWritten: written.length, deadLetters: bad });
  },
};

/** What is written once the sweep has made up for lost events. */
async function afterSweep(sim: Simulation) {
  sim.faults.stop();
  await sim.skip(2 * 3_600_000);
  await sim.settle();
  return writtenIds(sim);
}
