import { expect, test } from "vitest";
import { needsData } from "../support/shared-data.ts";
import { idsFile, idsIn, idsPipeline, LANDING, liveProject, range } from "./dev-server.ts";
import { publicDataProject } from "./public-data.ts";

const FILES = 12;
const ROWS = 500;
const landed = Object.fromEntries(range(0, FILES).map((i) => [`${LANDING}/${i}.csv`, idsFile(range(i * ROWS, ROWS))]));

test("King Lear, the bird strikes and the weather give the known results", async (context) => {
  needsData(context);
  const { weirflow, expectResults } = publicDataProject();
  expect(await weirflow("run", "pipeline.ts")).toMatchObject({ status: 0 });
  await expectResults();
});

test.each(["watchFiles", "fromFiles"])(
  "a run of %s that is killed again and again resumes, and writes each row once",
  async (source) => {
    const step = `(row) => {
    if (row.id === Number(process.env.DIE_AT)) process.kill(process.pid, "SIGKILL");
    return row;
  }`;
    const { start, weirflow, rows } = liveProject({
      "pipeline.ts": idsPipeline(step).replaceAll("watchFiles", source),
      ...landed,
    });
    // However the files are ordered, the row that killed the last run has still to be read.
    for (const id of [3210, 3456, 3499]) {
      expect((await start(["run", "pipeline.ts"], { DIE_AT: String(id) }).ended)[1]).toBe("SIGKILL");
    }
    expect(await weirflow("run", "pipeline.ts")).toMatchObject({ status: 0 });
    expect(idsIn(await rows("d.ids"))).toEqual(range(0, FILES * ROWS));
  },
);

test("commands that start at once on one folder take turns, and write each row once", async () => {
  const { weirflow, rows } = liveProject({ "pipeline.ts": idsPipeline(), ...landed });
  const [tables, ...runs] = await Promise.all([
    weirflow("tables"),
    ...[1, 2, 3].map(() => weirflow("run", "pipeline.ts", "--json")),
  ]);
  expect([tables, ...runs].map(({ status }) => status)).toEqual([0, 0, 0, 0]);
  expect(runs.map(({ stdout }) => JSON.parse(stdout).rowsWritten).sort()).toEqual([0, 0, FILES * ROWS]);
  expect(idsIn(await rows("d.ids"))).toEqual(range(0, FILES * ROWS));
});
