// What `weirflow init` writes.

export const SAMPLE = `id,country,amount,paid
1,DE,19.99,true
2,FR,5.50,true
3,DE,120.00,false
4,US,42.00,true
`;

/** Where the sample lands, under the local buckets. */
export const LANDED_SAMPLE = "landing/orders/sample.csv";

const PIPELINE = `import { csv, pipeline, toBigQuery, watchFiles } from "weirflow";

const schema = "id:INT64:REQUIRED,country:STRING:REQUIRED,amount:NUMERIC,paid:BOOL";

export default pipeline("orders", (p, params) => {
  // Give others with --param bucket=… and --param dataset=…
  const { bucket = "landing", dataset = "shop" } = { ...params };

  // On this machine, gs://landing/orders/ is the folder .weirflow/buckets/landing/orders/.
  p.read(watchFiles(\`gs://\${bucket}/orders/*.csv\`, csv({ schema })))
    .map((order) => ({ ...order, country: order.country.toUpperCase() }), { name: "tidy" })
    .write(toBigQuery(\`\${dataset}.orders\`, { schema }));
});
`;

const TEST = `import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { runPipeline } from "weirflow/testing";
import orders from "./pipeline.js";

test("loads every order of the sample", async () => {
  const files = { "gs://landing/orders/sample.csv": readFileSync("samples/orders.csv", "utf8") };
  const result = await runPipeline(orders, { files });
  assert.deepEqual(result.rows("shop.orders").map((row) => row.id).sort(), ["1", "2", "3", "4"]);
});

test("sets a bad row aside and loads the rest", async () => {
  const files = { "gs://landing/orders/bad.csv": "id,country,amount,paid\\n5,de,1.00,true\\nsix,FR,2.00,true\\n" };
  const result = await runPipeline(orders, { files });
  assert.deepEqual(result.rows("shop.orders").map((row) => row.country), ["DE"]);
  assert.deepEqual(result.deadLetters.map((letter) => letter.line), [3]);
});
`;

/** For editors and `tsc`. The command itself checks no types. */
const TSCONFIG = `{
  "compilerOptions": {
    "target": "ES2023",
    "module": "Preserve",
    "types": ["node"],
    "strict": true,
    "skipLibCheck": true,
    "noEmit": true
  }
}
`;

/** What only a new project gets, since it would change how an existing one is compiled. */
export const NEW_PROJECT = { "tsconfig.json": TSCONFIG };

export const SCAFFOLD = { "pipeline.ts": PIPELINE, "pipeline.test.ts": TEST, "samples/orders.csv": SAMPLE };

export const SCRIPTS = {
  start: "weirflow run pipeline.ts",
  dev: "weirflow dev pipeline.ts",
  test: "weirflow test pipeline.test.ts",
  build: "weirflow build pipeline.ts --out deploy",
};
