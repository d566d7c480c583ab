import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MAIN, project } from "../support/command.ts";
import { pages } from "./pages.ts";

test("the README leads from an empty folder to a table, a replayed row and a Terraform root", async () => {
  const [, walk] = /## A project of your own([^]*?)\n## /.exec(pages.find(({ path }) => path === "README.md")!.text)!;
  const { folder, write, exec, weirflow } = project({ "my.csv": "Item,Qty\nbolt,3\n" });
  const outputs: string[] = [];
  for (const [, commands, before, after] of walk.matchAll(/```sh\n([^]*?)```|change `(.+?)` to `(.+?)`/g)) {
    if (before) write("pipeline.ts", readFileSync(join(folder, "pipeline.ts"), "utf8").replace(before, after));
    // Installing and Terraform have tests of their own.
    for (const line of commands?.match(/^(?!npm |terraform ).+/gm) ?? []) {
      const { status, stdout, stderr } = await exec("sh", ["-c", line.replace("npx weirflow", 'node "$MAIN"')], {
        MAIN,
      });
      expect(status, `${line}\n${stderr}`).toBe(line.includes("sets the other aside") ? 3 : 0);
      outputs.push(stdout);
    }
  }
  expect(outputs).toContain('{"Item":"bolt","Qty":"3"}\n');
  expect(outputs).toContainEqual(expect.stringMatching(/monday\.csv, line 2, .*"amount": "n\/a".*nullValues/));
  expect((await weirflow("rows", "shop.orders")).stdout).toContain('{"id":"5","country":"DE","amount":null');
  expect(JSON.parse(readFileSync(join(folder, "deploy/manifest.json"), "utf8")).files).toContain("main.tf");
});
