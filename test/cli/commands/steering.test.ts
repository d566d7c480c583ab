import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, pipelineSource, project, start } from "../../support/command.ts";

test("a held file is released, and a paused pipeline takes nothing in", async () => {
  const { weirflow, write } = project({
    "p.ts": pipelineSource('p.read(watchFiles("in/*.csv", csv())).write(toFiles("out/x", jsonl()));'),
    "in/a.csv": "n\n1\n",
  });
  const rowsRead = async (...args: string[]) => JSON.parse((await weirflow(...args, "--json")).stdout).rowsRead;
  await weirflow("run", "p.ts");
  write("in/a.csv", "n\n1\n2\n");
  expect((await weirflow("run", "p.ts")).status).toBe(3);
  expect((await weirflow("pause", "p.ts")).status).toBe(0);
  expect(await rowsRead("release", "p.ts", "in/a.csv")).toBe(0);
  expect(await rowsRead("resume", "p.ts")).toBe(2);
  expect(await weirflow("reload", "p.ts", "in/a.csv")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("--append"),
  });
});

test("Ctrl-C in a reload does not advise repeating it, which would add the rows again", async () => {
  const wait = 'async (row) => { console.log("in"); while (existsSync("hold")) await setTimeout(20); return row; }';
  const { weirflow, folder, write } = project({
    "p.ts": pipelineSource(
      `p.read(watchFiles("in/*.csv", csv())).map(${wait}).write(toFiles("out/x", jsonl()));`,
      'import { existsSync } from "node:fs"; import { setTimeout } from "node:timers/promises";',
    ),
    "in/a.csv": "n\n1\n",
  });
  await weirflow("run", "p.ts");
  write("hold", "");
  const { child, output, closed } = start(folder, "reload", "p.ts", "in/a.csv", "--append");
  await eventually(() => expect(output.stderr).toContain("in\n"));
  child.kill("SIGINT");
  expect([(await closed)[0], output.stderr]).toEqual([130, expect.stringContaining('"weirflow run" finishes it')]);
  rmSync(join(folder, "hold"));
  expect(JSON.parse((await weirflow("run", "p.ts", "--json")).stdout)).toMatchObject({ rowsWritten: 1 });
});
