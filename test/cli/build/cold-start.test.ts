import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { coldStartPlugins } from "../../../cli/build/cold-start/index.ts";
import { filesOfPack, PRECOMPILE_SCRIPT } from "../../../cli/build/cold-start/packed-libraries.ts";
import { serveLoopback } from "../../../core/ports/local/fronts/loopback.ts";
import { scratchFolder } from "../../contract/scratch.ts";
import { runCloudBuildScript } from "../../support/cloud-build.mjs";
import { project, ROOT } from "../../support/command.ts";

const NODE = process.env.WEIRFLOW_NODE24 ?? process.execPath;
const require = createRequire(import.meta.url);

/** Reads the exports of each client, last first, and encodes and decodes a message of each gRPC method. It calls nothing. */
const USER_CODE = `
  const describe = (value, depth) =>
    depth === 0 || Object(value) !== value
      ? typeof value
      : Object.keys(value).reverse().filter((name) => !/protos$/i.test(name)).map((name) => [name, describe(value[name], depth - 1)]);
  const gax = require("google-gax");
  const packages = [
    require("@google-cloud/bigquery"),
    require("@google-cloud/firestore"),
    require("@google-cloud/pubsub"),
    require("@google-cloud/storage"),
    require("@grpc/grpc-js"),
    require("google-auth-library"),
  ];
  const message = { name: "n", pageSize: 3, messages: [{ data: "AQI=", publishTime: { seconds: 2 ** 40 } }],
    writes: [{ update: { fields: { a: { nullValue: 0 }, b: { arrayValue: { values: [{ integerValue: "-1" }] } } } } }] };
  const methodsOf = ({ service }) =>
    Object.values(service).map(({ path, originalName, responseStream, ...coders }) => [
      path, originalName, responseStream,
      coders.requestDeserialize(coders.requestSerialize(message)),
      coders.responseDeserialize(coders.responseSerialize(message)),
    ]);
  const load = (json) => new gax.GrpcClient({ projectId: "p" }).loadProtoJSON(json).google;
  const { pubsub } = load(require("@google-cloud/pubsub/build/protos/protos.json"));
  const { firestore } = load(require("./node_modules/@google-cloud/firestore/build/protos/v1.json"));
  const { cloud } = load(require("@google-cloud/bigquery-storage/build/protos/protos.json"));
  console.log(JSON.stringify({
    exports: packages.map((each) => describe(each, 2)),
    methods: [pubsub.v1.Publisher, pubsub.v1.Subscriber, firestore.v1.Firestore, cloud.bigquery.storage.v1.BigQueryRead].map(methodsOf),
    topic: packages[2].protos.google.pubsub.v1.Topic.fromObject(message),
  }));`;

/** Signs in with each copy of the auth library: as a function does, and with a service account's key. */
const SIGNING_IN = `
  const libraries = [
    require("google-auth-library"),
    require("google-gax").googleAuthLibrary,
    require(${JSON.stringify(createRequire(require.resolve("@google-cloud/storage")).resolve("google-auth-library"))}),
  ];
  const { privateKey } = require("node:crypto").generateKeyPairSync("rsa", { modulusLength: 2048 });
  const key = privateKey.export({ type: "pkcs8", format: "pem" });
  const clients = libraries.flatMap(({ Compute, JWT }) => [new Compute(), new JWT({ email: "a@example.com", key })]);
  Promise.all(clients.map((client) => client.getRequestHeaders("https://service.example/"))).then((all) =>
    console.log(JSON.stringify(all.map((headers) => new Headers(headers).get("authorization")))));`;

/** Makes a program print, in place of its own output, how V8 came by each packed module. */
const BYTECODE_SPY = `
  const vm = require("node:vm"), seen = new Set(), { log } = console;
  vm.Script = class extends vm.Script {
    constructor(...given) {
      super(...given);
      seen.add({ undefined: "source", true: "rejected", false: "bytecode" }[this.cachedDataRejected]);
    }
  };
  console.log = () => log(JSON.stringify([...seen]));`;

/** A folder with `bundle.cjs` in it, and what must lie beside that. */
async function bundled(contents: string, resolveDir = ROOT) {
  const folder = scratchFolder();
  writeFileSync(join(folder, "package.json"), JSON.stringify({ scripts: { "gcp-build": PRECOMPILE_SCRIPT } }));
  const [packed, dist] = [new Map(), join(ROOT, "dist/")];
  await build({
    stdin: { contents, resolveDir },
    outfile: join(folder, "bundle.cjs"),
    bundle: true,
    platform: "node",
    logLevel: "silent",
    plugins: coldStartPlugins(packed, dist),
  });
  for (const [name, text] of await filesOfPack(packed, dist)) writeFileSync(join(folder, name), text);
  return { folder, bundle: join(folder, "bundle.cjs") };
}

async function run(args: string[], env = {}) {
  const { stdout } = await promisify(execFile)(NODE, args, { cwd: ROOT, env: { ...process.env, ...env } });
  return JSON.parse(stdout);
}

test("to a pipeline's own code, Google's clients are the same in the bundle as in node_modules", async () => {
  const { folder, bundle } = await bundled(USER_CODE);
  const expected = await run(["--input-type=commonjs", "--eval", USER_CODE]);
  expect(expected.methods.flat().length).toBeGreaterThan(40);
  expect(await run([bundle])).toEqual(expected);
  runCloudBuildScript(folder, NODE);
  expect(await run([bundle])).toEqual(expected);
});

test("the bundled clients sign in", async () => {
  const metadata = await serveLoopback(async (_, reply) => {
    reply.writeHead(200, { "metadata-flavor": "Google", "content-type": "application/json" });
    reply.end('{ "access_token": "granted", "expires_in": 3600, "token_type": "Bearer" }');
  });
  onTestFinished(() => metadata.close());
  const { folder, bundle } = await bundled(SIGNING_IN);
  runCloudBuildScript(folder, NODE);
  const ofOneLibrary = ["Bearer granted", expect.stringMatching(/^Bearer ey[\w-]+\.ey[\w-]+\.[\w-]{342}$/)];
  expect(await run([bundle], { GCE_METADATA_HOST: metadata.url })).toEqual(Array(3).fill(ofOneLibrary).flat());
});

test("a function starts from Cloud Build's bytecode, and from source where that is missing or does not suit", async () => {
  const { folder, bundle } = await bundled(
    `${BYTECODE_SPY} console.log(require("@google-cloud/firestore").Firestore);`,
  );
  expect(await run([bundle])).toEqual(["source"]);
  runCloudBuildScript(folder, NODE);
  expect(await run([bundle])).toEqual(["bytecode"]);
  expect(await run(["--no-opt", bundle])).toEqual(["rejected"]);
  // Google's buildpack starts functions with this flag, which only the Node that they run on leaves out of its check.
  if (NODE !== process.execPath) expect(await run(["--max-old-space-size=960", bundle])).toEqual(["bytecode"]);
});

test.for([
  ["computes a path", 'const name = "a"; module.exports = require("./parts/" + name + ".js");'],
  ["asks where a module is", 'module.exports = require.resolve("fs") && require("./parts/a.js");'],
  ["may lack a dependency", 'try { require("absent"); } catch { module.exports = require("./parts/a.js"); }'],
  ["imports when it is run", 'module.exports = import("./parts/a.js").then((part) => part.default);'],
  ["is an ES module", 'import { a } from "./parts/a.js"; export const then = (give) => give({ a });'],
  ["imports JSON as such", 'import a from "./a.json" with { type: "json" }; export const then = (give) => give(a);'],
  ["is also a program", '#!/usr/bin/env node\nmodule.exports = require("./a.json"); // The end.'],
])("a library that %s works in the bundle", async ([, code]) => {
  const { folder } = project({
    "node_modules/google-odd/index.js": code,
    "node_modules/google-odd/parts/a.js": 'exports.a = "é";',
    "node_modules/google-odd/a.json": '{ "a": "é" }',
  });
  const program = 'Promise.resolve(require("google-odd")).then((got) => console.log(JSON.stringify(got)));';
  expect(await run([(await bundled(program, folder)).bundle])).toEqual({ a: "é" });
});

test("a library that lacks a dependency which it needs fails the build", async () => {
  const { folder } = project({ "node_modules/google-odd/index.js": 'module.exports = require("absent");' });
  await expect(bundled('require("google-odd");', folder)).rejects.toThrow('Could not resolve "absent"');
});
