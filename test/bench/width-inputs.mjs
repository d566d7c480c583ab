// The same readings in every format, and in shapes that the four workloads do not have.
import { createWriteStream, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { gzipSync } from "node:zlib";
import avro from "avsc";
import { parquetWriteBuffer } from "hyparquet-writer";
import { emptyFolder } from "./measure.mjs";

const NOTES = ["ok", "recalibrated", "größer als erwartet", "温度が高い", "low battery"];

export async function widthInputs(count) {
  const folder = emptyFolder(`width-${count}`);
  const rows = Array.from({ length: count }, (_, id) => ({
    id,
    sensor: `s${(id * 7919) % 2000}`,
    at: new Date(Date.UTC(2026, 0, 13) + id * 1000).toISOString(),
    value: ((id * 104729) % 100000) / 100,
    note: NOTES[id % NOTES.length],
  }));
  const names = Object.keys(rows[0]);
  const write = (name, content) => writeFileSync(join(folder, name), content);
  const lines = (some, line) => some.map((row) => `${line(row)}\n`).join("");
  const csv = (some, cells, delimiter = ",", header = names) =>
    lines([header, ...some.map(cells)], (row) => row.join(delimiter));
  const fewer = rows.slice(0, count / 20);

  write("plain.csv", csv(rows, Object.values));
  write("plain.csv.gz", gzipSync(csv(rows, Object.values), { level: 1 }));
  const european = (at) => at.replace(/(....)-(..)-(..)T(.{8}).*/, "$3.$2.$1 $4");
  write(
    "european.csv",
    csv(rows, (row) => [row.id, row.sensor, european(row.at), String(row.value).replace(".", ","), row.note], ";"),
  );
  const columns = Array.from({ length: 200 }, (_, i) => `c${i}`);
  write(
    "wide.csv",
    csv(fewer, (row) => columns.map((_, i) => (row.id * i) % 997), ",", columns),
  );
  write(
    "long.csv",
    csv(fewer, (row) => Object.values({ ...row, note: `"${NOTES.join(", ").repeat(20)}"` })),
  );
  write("plain.jsonl", lines(rows, JSON.stringify));
  write(
    "nested.jsonl",
    lines(rows, ({ id, note, ...rest }) => JSON.stringify({ id, reading: rest, tags: [{ note }, { note: "x" }] })),
  );
  write("plain.json", JSON.stringify(rows));
  write(
    "plain.xml",
    `<all>${lines(rows, (row) => `<reading>${names.map((name) => `<${name}>${row[name]}</${name}>`).join("")}</reading>`)}</all>`,
  );
  const columnData = names.map((name) => ({
    name,
    data: rows.map((row) => row[name]),
    type: typeof rows[0][name] === "number" ? "DOUBLE" : "STRING",
  }));
  write("plain.parquet", Buffer.from(parquetWriteBuffer({ columnData })));
  const fields = names.map((name) => ({ name, type: { id: "long", value: "double" }[name] ?? "string" }));
  await pipeline(
    rows,
    new avro.streams.BlockEncoder({ type: "record", name: "Reading", fields }),
    createWriteStream(join(folder, "plain.avro")),
  );
  return folder;
}
