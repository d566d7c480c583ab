import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parquetWriteBuffer } from "hyparquet-writer";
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

test("the command keeps its bytecode, and runs where that is stale, damaged or cannot be written", async () => {
  const { folder, exec } = project({ "a.csv": idsFile([7]) });
  const command = install(folder);
  const bytecode = join(command, "../../bytecode");
  const load = async (table: string) => {
    expect(await exec(command, ["load", "a.csv", "--table", table])).toMatchObject({ status: 0 });
    expect((await exec(command, ["rows", table])).stdout).toBe('{"id":"7"}\n');
  };
  expect(existsSync(bytecode)).toBe(false);
  await load("d.fresh");
  expect(readdirSync(bytecode)).toHaveLength(1);

  const source = join(command, "../../commonjs/cli/main.js");
  writeFileSync(source, readFileSync(source, "utf8").replace("Beam-style", "BEAM-style"));
  expect((await exec(command, ["--help"])).stdout).toContain("BEAM-style");

  const kept = readdirSync(bytecode, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  expect(kept.length).toBeGreaterThan(0);
  for (const path of kept.map(({ parentPath, name }) => join(parentPath, name)))
    writeFileSync(path, readFileSync(path).subarray(0, 100));
  await load("d.damaged");

  rmSync(bytecode, { recursive: true });
  writeFileSync(bytecode, "");
  await load("d.unwritable");
});

test("an installed library shares the command's weirflow, which finds the parsers that it loads late", async () => {
  const { folder, exec } = project({
    "node_modules/steps/package.json": '{ "type": "module", "main": "index.js" }',
    "node_modules/steps/index.js": 'export * as theirs from "weirflow";',
    "pipeline.ts": `
      import { fromFiles, jsonl, parquet, pipeline, toBigQuery } from "weirflow";
      import { theirs } from "steps";
      export default pipeline("p", (p) => {
        p.read(fromFiles("a.parquet", parquet()))
          .map(({ id }) => ({ id, shared: theirs.jsonl === jsonl }))
          .write(toBigQuery("d.t", { schema: "id:INT64,shared:BOOL" }));
      });`,
    "a.parquet": new Uint8Array(parquetWriteBuffer({ columnData: [{ name: "id", data: [7], type: "INT32" }] })),
  });
  const command = install(folder);
  expect(await exec(command, ["run", "pipeline.ts"])).toMatchObject({ status: 0 });
  expect((await exec(command, ["query", "SELECT id, shared FROM d.t", "--json"])).stdout).toMatch(/"7".*true/s);
});
