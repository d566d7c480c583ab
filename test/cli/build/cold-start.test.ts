import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { coldStartPlugins } from "../../../cli/build/cold-start/index.ts";
import { scratchFolder } from "../../contract/scratch.ts";
import { ROOT } from "../../support/command.ts";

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

test("to a pipeline's own code, Google's clients are the same in the bundle as in node_modules", async () => {
  const folder = scratchFolder();
  const files = new Map<string, string>();
  await build({
    stdin: { contents: USER_CODE, resolveDir: ROOT },
    outfile: join(folder, "bundle.cjs"),
    bundle: true,
    platform: "node",
    logLevel: "error",
    plugins: coldStartPlugins(files),
  });
  for (const [name, text] of files) writeFileSync(join(folder, name), text);
  const run = (...args: string[]) => JSON.parse(execFileSync(process.execPath, args, { cwd: ROOT, encoding: "utf8" }));

  const expected = run("--input-type=commonjs", "--eval", USER_CODE);
  expect(expected.methods.flat().length).toBeGreaterThan(40);
  expect(run(join(folder, "bundle.cjs"))).toEqual(expected);
});
