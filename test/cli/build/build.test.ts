import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { strFromU8, unzipSync } from "fflate";
import { expect, onTestFinished, test } from "vitest";
import { project, ROOT } from "../../support/command.ts";

const FILES = {
  "src/pipeline.ts": `
    import { csv, fromFiles, pipeline, toBigQuery } from "weirflow";
    import { shout } from "shouting";
    export default pipeline("words", (p, params) => {
      p.read(fromFiles(params.input, csv()))
        .map((row) => ({ word: shout(row.word) + process.env.SUFFIX }))
        .write(toBigQuery(params.table, { schema: "word:STRING" }));
    });`,
  "node_modules/shouting/package.json": '{ "name": "shouting", "main": "index.js" }',
  "node_modules/shouting/index.js": 'exports.shout = (word) => word.toUpperCase() + "!from-a-dependency";',
};
const PARAMS = ["--param", "input=gs://landing/words/*.csv", "--param", "table=texts.words"];

const contentsOf = (folder: string) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name)).toString("base64")]));

test("a build is the same wherever the project and weirflow lie, and holds only what a function needs", async () => {
  const [here, there] = [project(FILES), project()];
  for (const [name, text] of Object.entries(FILES)) there.write(`some/deeper folder/${name}`, text);
  // Beside its dependencies, as npm installs it. Links to them would be resolved to somewhere else.
  const installed = mkdtempSync(join(ROOT, "node_modules/.weirflow copy-"));
  onTestFinished(() => rmSync(installed, { recursive: true }));
  for (const name of ["package.json", "dist", "terraform"])
    cpSync(join(ROOT, name), join(installed, name), { recursive: true });

  const elsewhere = [
    join(installed, "dist/cli/main.js"),
    "build",
    "some/deeper folder/src/pipeline.ts",
    "--out",
    "out",
  ];
  const results = await Promise.all([
    here.weirflow("build", "src/pipeline.ts", "--out", "out", ...PARAMS),
    there.exec(process.execPath, [...elsewhere, ...PARAMS.slice(2), ...PARAMS.slice(0, 2)], {
      TZ: "Asia/Tokyo",
      SUFFIX: "a-secret",
    }),
  ]);
  expect(results).toMatchObject([{ status: 0 }, { status: 0 }]);
  expect(results[0].stdout + results[0].stderr).toContain(`-var 'create={buckets=["landing"],datasets=["texts"]}'`);
  const [first, second] = [here, there].map(({ folder }) => contentsOf(join(folder, "out")));
  expect(Object.keys(first).filter((name) => first[name] !== second[name])).toEqual([]);

  const bundle = unzipSync(readFileSync(join(there.folder, "out/bundle.zip")));
  const texts = Object.values(bundle).map((bytes) => strFromU8(bytes));
  const holds = (text: string) => texts.some((each) => each.includes(text));
  expect(["!from-a-dependency", '"pipeline.ts"', "firestore.googleapis.com"].filter((text) => !holds(text))).toEqual(
    [],
  );
  const unwanted = [
    ROOT,
    there.folder,
    "a-secret",
    "@duckdb",
    "lmdb",
    "FolderObjects",
    "LocalDocuments",
    "serveStorage",
  ];
  expect(unwanted.filter(holds)).toEqual([]);
});

test("in the bundle, a pipeline may await, shares weirflow with its packages, and is blamed by its own lines", async () => {
  const { weirflow, write, exec, folder } = project({
    "node_modules/steps/index.js": 'exports.theirs = require("weirflow").csv;',
    "pipeline.ts": `import * as all from "weirflow";
      import { theirs } from "steps";
      export const isShared = await Promise.resolve(theirs === all.csv);
      export const placeOfStep = () => built.plan({}).nodes.at(-1).definedAt();
      const built = all.pipeline("p", (p) => p.create([1]).map(String));
      export default built;`,
  });
  write(
    "node_modules/weirflow/index.js",
    `module.exports = require(${JSON.stringify(join(ROOT, "dist/core/index.js"))});`,
  );
  expect(await weirflow("build", "pipeline.ts", "--out", "out")).toMatchObject({ status: 0 });
  for (const [name, bytes] of Object.entries(unzipSync(readFileSync(join(folder, "out/bundle.zip")))))
    write(`deployed/${name}`, bytes);
  const script = 'import("./deployed/pipeline.js").then((own) => console.log(own.isShared, own.placeOfStep()))';
  const { stdout } = await exec(process.execPath, ["--enable-source-maps", "--eval", script]);
  expect(stdout).toBe("true deployed/pipeline.ts:5\n");
});

test("another build replaces only its own files, and never another pipeline's", async () => {
  const simple = (name: string) =>
    `import { pipeline } from "weirflow"; export default pipeline("${name}", (p) => p.create([1]));`;
  const { weirflow, write, folder } = project({ "a.ts": simple("a"), "b.ts": simple("b"), "mine/main.tf": "# mine" });
  write("out/manifest.json", JSON.stringify({ pipeline: "a", files: ["manifest.json", "retired.tf"] }));
  for (const name of ["retired.tf", "backend.tf", "terraform.tfstate"]) write(`out/${name}`, "");

  expect(await weirflow("build", "a.ts", "--out", "out")).toMatchObject({ status: 0 });
  const isThere = ["retired.tf", "backend.tf", "terraform.tfstate"].map((name) =>
    existsSync(join(folder, "out", name)),
  );
  expect(isThere).toEqual([false, true, true]);

  expect(await weirflow("build", "b.ts", "--out", "out")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('the build of "a"'),
  });
  expect(await weirflow("build", "b.ts", "--out", "mine")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("main.tf is not from"),
  });
  expect(readdirSync(join(folder, "mine"))).toEqual(["main.tf"]);
});

test.for([
  [
    "a plain path",
    'p.read(fromFiles("data/*.txt", lines()))',
    '"data/*.txt", which a function in the cloud cannot reach',
  ],
  ["a file beside it", 'p.create([readFileSync(new URL("lookup.txt", import.meta.url), "utf8")])', "lookup.txt"],
  ["a graph that is left to chance", "p.create([1], { name: `n${Math.random()}` })", "a different graph each time"],
])("a pipeline with %s is refused", async ([, body, message]) => {
  const { weirflow, folder } = project({
    "lookup.txt": "a",
    "pipeline.ts": `
      import { readFileSync } from "node:fs";
      import { fromFiles, lines, pipeline } from "weirflow";
      export default pipeline("refused", (p) => ${body});`,
  });
  expect(await weirflow("build", "pipeline.ts", "--out", "out")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(message),
  });
  expect(existsSync(join(folder, "out"))).toBe(false);
});
