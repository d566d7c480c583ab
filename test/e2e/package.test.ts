import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { project, ROOT } from "../support/command.ts";
import { idsFile, idsPipeline } from "./dev-server.ts";

/** Installs what `npm pack` would hold, beside links to the declared dependencies alone. It needs no registry. */
function install(folder: string) {
  const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  // Some versions of npm run `prepare` whatever they are told, which would rebuild dist/ under the other tests.
  const source = project({ "package.json": JSON.stringify({ ...manifest, scripts: {} }) }).folder;
  for (const name of ["dist", "terraform", "docs"]) cpSync(join(ROOT, name), join(source, name), { recursive: true });
  const [{ files }] = JSON.parse(
    execFileSync("npm", ["pack", "--dry-run", "--json", "--offline", "--no-update-notifier"], {
      cwd: source,
      encoding: "utf8",
    }),
  );
  const installed = join(folder, "node_modules/weirflow");
  for (const { path } of files) cpSync(join(source, path), join(installed, path));
  for (const name of Object.keys(manifest.dependencies)) {
    const link = join(folder, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, "node_modules", name), link);
  }
  return join(installed, manifest.bin.weirflow);
}

test("the packed package runs a TypeScript pipeline and loads a file", async () => {
  const { folder, exec } = project({
    "pipeline.ts": idsPipeline("(row: { id: number }) => row", "", "*.csv"),
    "a.csv": idsFile([7]),
  });
  const command = install(folder);
  expect(await exec(command, ["run", "pipeline.ts"])).toMatchObject({ status: 0 });
  expect(await exec(command, ["load", "a.csv", "--table", "d.ids"])).toMatchObject({ status: 0 });
  expect((await exec(command, ["rows", "d.ids"])).stdout).toBe('{"id":"7"}\n{"id":"7"}\n');
});
