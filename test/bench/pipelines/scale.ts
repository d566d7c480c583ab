import {
  combiners,
  csv,
  fixedWindows,
  fromFiles,
  jsonl,
  pipeline,
  type Root,
  toBigQuery,
  toFiles,
  watchFiles,
} from "weirflow";
import { ORDER, orders } from "./orders.ts";

const SMALL = "id:INT64:REQUIRED,at:INT64:REQUIRED";

function count(values: Iterable<unknown>) {
  let total = 0;
  for (const value of values) if (value) total++;
  return total;
}

const cases: Record<string, (p: Root, data: string, out: string) => void> = {
  largeFile: (p, data, out) =>
    p.read(fromFiles(`${data}/large.csv`, csv({ schema: ORDER }))).write(toFiles(`${out}/rows`, jsonl())),
  hotKey: (p, data, out) =>
    orders(p, data)
      .map(({ id, amount }) => ["all", { id, amount }])
      .groupByKey()
      .map(([, values]) => ({ rows: count(values) }))
      .write(toFiles(`${out}/rows`, jsonl())),
  distinctKeys: (p, data, out) =>
    orders(p, data)
      .map(({ id, amount }) => [`key-${id % 5_000_000}`, amount])
      .combinePerKey(combiners.count)
      .write(toFiles(`${out}/rows`, jsonl())),
  destinations: (p, data) =>
    orders(p, data).write(toBigQuery(({ id }) => `bench.orders_${id % 2000}`, { schema: ORDER })),
  smallFiles: (p, data) =>
    p.read(watchFiles(`${data}/*.csv`, csv({ schema: SMALL }))).write(toBigQuery("bench.rows", { schema: SMALL })),
  openWindows: (p, data, out) =>
    p
      .read(watchFiles(`${data}/*.csv`, csv({ schema: SMALL }), { watermarkDelay: "1d" }))
      .withTimestamps((row) => row.at)
      .windowInto(fixedWindows("1m"))
      .map((row) => [row.id % 1000, 1])
      .combinePerKey(combiners.sum)
      .write(toFiles(`${out}/rows`, jsonl())),
};

export default pipeline("scale", (p, params) => cases[params.case](p, params.data, params.out));
