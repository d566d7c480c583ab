import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { project, ROOT } from "../../support/command.ts";

test("init makes a project that runs and passes its test, and overwrites nothing", async () => {
  const manifest = { name: "mine", scripts: { start: "node server.js" } };
  const { weirflow, folder, write } = project({ "package.json": JSON.stringify(manifest) });
  expect((await weirflow("init")).status).toBe(0);
  expect(JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).scripts).toMatchObject({
    start: "node server.js",
    "start:pipeline": "weirflow run pipeline.ts",
    test: "weirflow test pipeline.test.ts",
  });
  expect(JSON.parse((await weirflow("run", "pipeline.ts", "--json")).stdout)).toMatchObject({
    rowsRead: 4,
    rowsWritten: 4,
  });
  expect(await weirflow("test", "pipeline.test.ts")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("pass 2"),
  });
  write("pipeline.ts", "mine");
  await weirflow("init");
  expect(readFileSync(join(folder, "pipeline.ts"), "utf8")).toBe("mine");
  expect((await weirflow("test", "pipeline.test.ts")).status).toBe(1);
});

test("in an empty folder, the project depends on the weirflow that made it", async () => {
  const { weirflow, folder } = project();
  await weirflow("init");
  const { dependencies } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  expect(resolve(folder, dependencies.weirflow.replace(/^file:/, ""))).toBe(ROOT);
});
