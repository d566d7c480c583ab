import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { serveBigQuery, serveStorage } from "../../../core/ports/local/fronts/index.ts";
import { MAIN, project } from "../../support/command.ts";
import { world } from "../../support/world.ts";

function shop(files: Parameters<typeof project>[0] = {}) {
  const place = project(files);
  return {
    ...place,
    load: (...args: string[]) => place.weirflow("load", "--table", "shop.orders", "--workers", "1", ...args),
    rows: async () => {
      const { stdout } = await place.weirflow("rows", "shop.orders");
      return stdout
        .split("\n")
        .filter(Boolean)
        .sort()
        .map((line) => JSON.parse(line));
    },
  };
}

test("it infers and prints a schema, loads each file once, and holds one that has changed", async () => {
  const { load, rows, write } = shop({
    "in/a.csv": "Id;Zip Code;Total\n9007199254740993;007;1,5\n",
    "in/b.jsonl.gz": gzipSync('{"id":2,"total":2}\n'),
    "in/_SUCCESS": "",
  });
  expect(await load("in")).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/Id +INT64\n +Zip_Code +STRING\n +Total +FLOAT64/),
  });
  expect(JSON.parse((await load("in/*", "--json")).stdout)).toMatchObject({ rowsWritten: 0, filesSkipped: 2 });
  expect(await rows()).toEqual([
    { Id: "2", Zip_Code: null, Total: 2 },
    { Id: "9007199254740993", Zip_Code: "007", Total: 1.5 },
  ]);

  write("in/a.csv", "zip code,id\n12,3\n");
  expect(await load("in/a.csv")).toMatchObject({
    status: 3,
    stderr: expect.stringMatching(/a.csv has changed.*--on-change/),
  });
  expect((await load("in/a.csv", "--on-change", "append")).status).toBe(0);
  expect(await rows()).toMatchObject([{}, { Id: "3", Zip_Code: "12" }, {}]);
});

test("with --project, it loads a file from this machine through Google's clients, once", async () => {
  const cloud = world();
  const [storage, bigquery] = await Promise.all([serveStorage(cloud.objects), serveBigQuery(cloud.warehouse)]);
  onTestFinished(async () => void (await Promise.all([storage.close(), bigquery.close()])));
  const endpoints = { storage: storage.url, bigquery: bigquery.url };
  const env = { METADATA_SERVER_DETECTION: "none", WEIRFLOW_ENDPOINTS: JSON.stringify(endpoints) };
  const { exec } = shop({ "a.csv": "id\n1\n" });
  const args = [
    MAIN,
    "load",
    "a.csv",
    "--table",
    "shop.orders",
    "--project",
    "p",
    "--temp-location",
    "gs://temp/x",
    "--json",
  ];
  expect(await exec(process.execPath, args, env)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('"rowsWritten":1'),
  });
  expect(JSON.parse((await exec(process.execPath, args, env)).stdout)).toMatchObject({ filesSkipped: 1 });
  expect(await cloud.rows("p:shop.orders")).toHaveLength(1);
  expect(await cloud.texts("gs://temp/")).toEqual([]);
});

test("a bad row fails it before any table is made, unless it is tolerated", async () => {
  const { load, weirflow, rows } = shop({ "a.csv": "id,n\n1,2\n2,many\n" });
  const failed = await load("a.csv", "--schema", "id:INT64,n:INT64");
  expect(failed).toMatchObject({ status: 1, stderr: expect.stringMatching(/a.csv, line 3.*"n": "many"/) });
  expect(JSON.parse((await weirflow("tables", "--json")).stdout)).toEqual([]);
  expect((await load("a.csv", "--schema", "id:INT64,n:INT64", "--max-bad-rows", "1")).status).toBe(3);
  expect(await rows()).toEqual([{ id: "1", n: "2" }]);
});

test.for([
  [["missing.csv"], 1, /missing.csv does not exist/],
  [["/dev/null"], 2, /pipe or a device/],
  [["a.csv", "--schema", "id:NUMBER"], 2, /Bad schema/],
] as const)("%j says what to do in one line", async ([args, status, message]) => {
  const result = await shop({ "a.csv": "id\n1\n" }).load(...args);
  expect(result).toMatchObject({ status, stderr: expect.stringMatching(message) });
  expect(result.stderr.trimEnd()).not.toContain("\n");
});

test("a load that was killed is finished by the next, and nothing is doubled", async () => {
  const ids = Array.from({ length: 60_000 }, (_, id) => id);
  const { folder, load, weirflow } = shop({ "a.csv": `id\n${ids.join("\n")}\n`, "b.csv": "id\n-1\n" });
  const child = spawn(process.execPath, [MAIN, "load", "a.csv", "--table", "shop.orders", "--workers", "1"], {
    cwd: folder,
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const hasStaged = () =>
    readdirSync(folder, { recursive: true }).some((name) => /weirflow-staging\/.*\/./.test(String(name)));
  await expect.poll(hasStaged, { interval: 5, timeout: 30_000 }).toBe(true);
  child.kill("SIGKILL");
  await once(child, "close");

  expect((await load("b.csv")).status).toBe(0);
  expect(JSON.parse((await load("a.csv", "--json")).stdout)).toMatchObject({ filesSkipped: 1 });
  const { stdout } = await weirflow("query", "SELECT count(*) AS n FROM shop.orders");
  expect(stdout).toContain("60001");
});
