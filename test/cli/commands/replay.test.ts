import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, pipelineSource, project, start } from "../../support/command.ts";

test("a bad row is found, mended and replayed, with the params of the last run", async () => {
  const orders = (check: string) =>
    pipelineSource(`p.read(watchFiles("in/*.csv", csv({ schema: "id:INT64,note:STRING" })))
      .map((row) => { console.log("noise"); ${check}; return row; })
      .write(toBigQuery(params.table, { schema: "id:INT64,note:STRING" }));`);
  const { weirflow, write, folder } = project({
    "p.ts": orders('if (row.id === 2) throw new Error("no " + row.note)'),
    "in/a.csv": "id,note\n1,a\n2,\x1b[2Jb\n",
  });
  const run = await weirflow("run", "p.ts", "--param", "table=d.t", "--json");
  expect([run.status, JSON.parse(run.stdout)]).toMatchObject([3, { rowsRead: 2, rowsWritten: 1, deadLetters: 1 }]);
  expect(run.stderr).toContain("noise");
  expect(JSON.parse((await weirflow("dead-letters", "--json")).stdout)).toMatchObject([
    { file: expect.stringMatching(/in\/a\.csv$/), line: 3, step: "map", thrownAt: "p.ts:4" },
  ]);
  expect((await weirflow("dead-letters")).stdout).toContain('line 3, step "map": no b (thrown at p.ts:4)');
  expect((await weirflow("status", "--since", "1h")).stdout).toMatch(/a\.csv +loaded +\S+ +2 +1 +1 +local:d\.t/);

  expect((await weirflow("replay", "p.ts")).status).toBe(3);
  write("p.ts", orders(""));
  const replays = await Promise.all([weirflow("replay"), weirflow("replay", "p.ts")]);
  expect(replays.map(({ status }) => status)).toEqual([0, 0]);
  expect((await weirflow("query", "select id from d.t order by 1")).stdout).toBe("id\n1\n2\n");
  await weirflow("run", "p.ts", "--param", "table=d.t");
  expect(readdirSync(join(folder, ".weirflow/compiled"))).toHaveLength(1);
});

test("a row that load set aside is replayed with the options of the latest load", async () => {
  const { weirflow } = project({ "a.csv": "id,v\n1,2\n2,n/a\n" });
  await weirflow("load", "a.csv", "--table", "d.t", "--schema", "id:INT64,v:INT64", "--max-bad-rows", "1");
  await weirflow("load", "a.csv", "--table", "d.t", "--null-value", "n/a");
  expect((await weirflow("replay")).status).toBe(0);
  expect((await weirflow("query", "select * from d.t order by 1")).stdout).toBe("id  v\n1   2\n2   null\n");
});

test("replay goes through a running dev, once that has the mended code", async () => {
  const orders = (check: string) =>
    pipelineSource(
      `p.read(watchFiles("in/*.csv", csv())).map((row) => { ${check}; return row; }).write(toFiles("out/x", jsonl()));`,
    );
  const { weirflow, folder, write } = project({ "p.ts": orders('throw new Error("no")'), "in/a.csv": "id,v\n1,2\n" });
  const { child, output, closed } = start(folder, "dev", "p.ts", "--port", "0");
  await eventually(() => expect(output.stderr).toContain("set aside"));
  write("p.ts", orders(""));
  const { status, stdout } = await weirflow("replay", "p.ts", "--json");
  expect([status, JSON.parse(stdout)]).toMatchObject([0, { rowsReplayed: 1, rowsWritten: 1 }]);
  child.kill("SIGINT");
  await closed;
});
