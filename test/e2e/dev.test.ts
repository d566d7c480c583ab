import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, ROOT } from "../support/command.ts";
import { childrenOf, idsFile, idsIn, idsPipeline, isAlive, LANDING, liveProject, range } from "./dev-server.ts";

test("takes in what has landed and then each new file, answers other commands meanwhile, and stops cleanly", async () => {
  const { dev, land, rows, weirflow } = liveProject({ "pipeline.ts": idsPipeline() });
  land(`${LANDING}/before.csv`, idsFile([1, 2]));
  const server = await dev(["--port", "0"]);
  land(`${LANDING}/after é.csv`, idsFile([3]));
  land(`${LANDING}/other.txt`, idsFile([9]));
  await server.writes(3);
  expect(idsIn(await rows("d.ids"))).toEqual([1, 2, 3]);
  const commands = [["tables"], ["query", "SELECT sum(id) * 111 AS total FROM d.ids"], ["status"]];
  const [tables, query, status] = await Promise.all(commands.map((args) => weirflow(...args)));
  expect(tables.stdout).toContain("ids");
  expect(query.stdout).toContain("666");
  expect(status.stdout).toContain("after é.csv");
  const [url] = await server.says(/http:\/\/127\.0\.0\.1:\d+\//);
  expect((await fetch(url)).headers.get("content-type")).toContain("text/html");

  const children = childrenOf(server.pid).filter(({ command }) => command.includes("instance-main.js"));
  expect(children).not.toEqual([]);
  expect(await server.stop("SIGINT")).toBe(0);
  expect(children.filter(({ pid }) => isAlive(pid))).toEqual([]);

  land(`${LANDING}/before.csv`, idsFile([1, 2]));
  land(`${LANDING}/meanwhile.csv`, idsFile([4]));
  const again = await dev();
  await again.writes(1);
  expect(await again.stop("SIGTERM")).toBe(0);
  expect(idsIn(await rows("d.ids"))).toEqual([1, 2, 3, 4]);
});

test("takes a file on a plain path only once it has stopped changing, also if that began before the start", async () => {
  const { dev, folder, land, rows } = liveProject({
    "pipeline.ts": idsPipeline(undefined, "", "in/*.csv"),
    "in/slow.csv": "id\n",
  });
  let count = 0;
  const writing = setInterval(() => appendFileSync(join(folder, "in/slow.csv"), `${++count}\n`), 50);
  const server = await dev()
    .then(async (started) => {
      land("in/quick.csv", idsFile([0]));
      await started.writes(1);
      return started;
    })
    .finally(() => clearInterval(writing));
  await server.writes(count + 1);
  expect(idsIn(await rows("d.ids"))).toEqual(range(0, count + 1));
});

test("reloads when an import changes, and outlives edits that are broken", async () => {
  const { dev, land, rows, write } = liveProject({
    "pipeline.ts": idsPipeline("({ id }) => ({ id: id * factor })", 'import { factor } from "./factor.ts";'),
    "factor.ts": "export const factor = 10;",
  });
  const server = await dev();
  write("factor.ts", "export const factor = ;");
  await server.says(/factor\.ts:1:.*\nThe last working version goes on/);
  write("factor.ts", "export const factor = 5; process.exit(7);");
  await server.says(/status 7.*\nThe last working version goes on/);
  land(`${LANDING}/a.csv`, idsFile([1]));
  await server.writes(1);

  write("factor.ts", 'export { factor } from "./later.ts";');
  await server.says(/later\.ts/);
  write("later.ts", "export const factor = 100;");
  await server.says(/Reloaded/);
  land(`${LANDING}/b.csv`, idsFile([2]));
  await server.writes(2);
  expect(idsIn(await rows("d.ids"))).toEqual([10, 200]);
});

test("parks a file that kills its process every time, and goes on with the others", async () => {
  const step = `async (row) => {
    if (row.id === 13) process.kill(process.pid, "SIGKILL");
    if (row.id === 2 && !existsSync("thrown")) {
      writeFileSync("thrown", "");
      await new Promise(() => setImmediate(() => { throw new Error("stray"); }));
    }
    return row;
  }`;
  const { dev, land, rows, weirflow } = liveProject({
    "pipeline.ts": idsPipeline(step, 'import { existsSync, writeFileSync } from "node:fs";'),
  });
  const server = await dev();
  land(`${LANDING}/poison.csv`, idsFile([12, 13]));
  land(`${LANDING}/unlucky.csv`, idsFile([1, 2]));
  await server.says(/poison\.csv: Work was parked/);
  land(`${LANDING}/later.csv`, idsFile([3]));
  await server.writes(3);
  expect(server.output()).toContain("threw outside a step: stray");
  expect(idsIn(await rows("d.ids"))).toEqual([1, 2, 3]);
  expect((await weirflow("status")).stdout).toMatch(/parked/i);
});

test("its processes end with it even when it is killed outright", async () => {
  const { dev, folder } = liveProject({
    "pipeline.ts": idsPipeline(
      undefined,
      'import { writeFileSync } from "node:fs"; setInterval(() => {}, 1000); process.on("exit", () => writeFileSync("ended", ""));',
    ),
  });
  await (await dev()).stop("SIGKILL");
  await eventually(() => expect(existsSync(join(folder, "ended"))).toBe(true));
});

test("does not start on a broken pipeline, or without the emulators that it is asked for", async () => {
  const { start, write } = liveProject({ "pipeline.ts": "export default 1;" });
  const broken = start(["dev", "pipeline.ts"]);
  await broken.says(/exports no pipeline/);
  expect((await broken.ended)[0]).toBe(1);
  write("pipeline.ts", idsPipeline());
  const bare = start(["dev", "pipeline.ts", "--emulators"], { PATH: "", PUBSUB_EMULATOR_HOST: "" });
  await bare.says(/gcloud components install pubsub-emulator/);
  expect((await bare.ended)[0]).toBe(1);
});

test("npm start prints the example's table, each time", async () => {
  const { exec } = liveProject({});
  for (const { status, stdout } of [
    await exec(process.execPath, [join(ROOT, "examples/start.mjs")]),
    await exec(process.execPath, [join(ROOT, "examples/start.mjs")]),
  ]) {
    expect(status).toBe(0);
    expect(stdout.match(/100\d/g)).toEqual(range(1001, 6).map(String));
    expect(stdout).toMatch(/1006.*NL.*312\.25.*tuesday\.csv/);
  }
});
