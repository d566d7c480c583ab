import { gzipSync } from "node:zlib";
import type { Pipeline } from "weirflow";
import { type TestOptions, testStream } from "weirflow/testing";
import { parseSchema } from "../../core/bigquery/schema/schema.ts";
import type { WatchedSource } from "../../core/io/files/watch-files.ts";

/** Large enough to pass the examples' filters. */
const VALUES = {
  STRING: "DE",
  INT64: 2000,
  BIGINT: 2000,
  FLOAT64: 2000.5,
  NUMERIC: "2000.50",
  BOOL: true,
  DATE: "2026-01-02",
  TIMESTAMP: "2026-01-02T03:04:05Z",
};

/** What an example reads if it has no schema of its own. */
const ORDERS = "id:INT64,country:STRING,amount:FLOAT64";

function rowOf(schema: string) {
  const valueOf = ({ name, type }) => {
    if (!(type in VALUES)) throw new Error(`Add a made-up ${type} to test/docs/made-up-input.ts.`);
    return [name, name === "deleted" ? false : VALUES[type]];
  };
  return Object.fromEntries(parseSchema(schema).fields.map(valueOf));
}

function textOf(format: string, row: object): string {
  if (format === "csv") return `${Object.keys(row).join()}\n${Object.values(row).join()}\n`;
  if (format === "jsonl" || format === "lines") return `${JSON.stringify(row)}\n`;
  throw new Error(`Add a made-up ${format} file to test/docs/made-up-input.ts.`);
}

/** One row for each source of an example. The nth source that is read has the nth schema in the code. */
export function inputFor(pipeline: Pipeline, code: string): TestOptions {
  const params = Object.fromEntries([...code.matchAll(/\bparams\.(\w+)/g)].map(([, name]) => [name, "sample"]));
  const schemas = [...code.matchAll(/"(\w+:[A-Z][\w:,]+)"/g)].map(([, schema]) => schema);
  const input = { params, files: {}, tables: {}, streams: {} };
  for (const [i, { node }] of pipeline.plan(params).sources.entries()) {
    const { glob, format, waitFor, needs = [] } = node.source as Partial<WatchedSource>;
    const row = rowOf(schemas[i] ?? schemas[0] ?? ORDERS);
    if (glob && format) {
      const uri = glob.text.replace(/\*+/g, "a");
      const text = textOf(format.name, row);
      input.files[uri] = uri.endsWith(".gz") ? gzipSync(text) : text;
      if (waitFor) input.files[uri.replace(/[^/]*$/, waitFor)] = "";
    }
    for (const { to, at } of needs) {
      const table = to === "read-table" ? at : to === "query" ? /FROM `?([\w.]+)/i.exec(at)![1] : undefined;
      if (table) input.tables[table] = { schema: ORDERS, rows: [rowOf(ORDERS)] };
      if (to !== "subscribe") continue;
      const text = JSON.stringify(row);
      const message = { id: "1", text, data: Buffer.from(text), attributes: {}, publishedAt: 0 };
      input.streams[node.name] = testStream().add(0, message).advanceWatermarkToEnd();
    }
  }
  return input;
}
