import { once } from "node:events";
import { expect, test } from "vitest";
import { pipelineSource, project, start } from "../../support/command.ts";

test("rows stops quietly when its reader does", async () => {
  const { weirflow, folder } = project({
    "p.ts": pipelineSource(
      'p.create([0]).flatMap(() => Array.from({ length: 50000 }, (_, n) => ({ n }))).write(toBigQuery("d.t", { schema: "n:INT64" }));',
    ),
  });
  await weirflow("run", "p.ts");
  expect(new Set((await weirflow("rows", "d.t")).stdout.trim().split("\n")).size).toBe(50_000);
  const { child, output, closed } = start(folder, "rows", "d.t");
  await once(child.stdout, "data");
  child.stdout.destroy();
  expect([(await closed)[0], output.stderr]).toEqual([0, ""]);
  expect(await weirflow("rows", "d.missing")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("There is no table"),
  });
});

test("tables lists a table that is named with its project", async () => {
  const { weirflow } = project({
    "p.ts": pipelineSource('p.create([{ n: 1 }]).write(toBigQuery("my-project:d.t", { schema: "n:INT64" }));'),
  });
  await weirflow("run", "p.ts");
  expect((await weirflow("tables")).stdout).toContain("my-project:d.t");
});
