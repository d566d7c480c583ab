import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { DuckDBInstance } from "@duckdb/node-api";
import avsc, { type Schema } from "avsc";

/** A container file as avsc writes it. */
export function avroFile(schema: object, rows: unknown[], options = {}) {
  const encoder = new avsc.streams.BlockEncoder(schema as Schema, options);
  for (const row of rows) encoder.write(row);
  return buffer(encoder.end());
}

/** A query's result as DuckDB writes it. */
export async function parquetFile(query: string, options = "") {
  const folder = mkdtempSync(join(tmpdir(), "weirflow-"));
  const database = await DuckDBInstance.create(":memory:", { autoinstall_known_extensions: "false", threads: "1" });
  try {
    await (await database.connect()).run(`COPY (${query}) TO '${folder}/a.parquet' (FORMAT parquet ${options})`);
    return readFileSync(join(folder, "a.parquet"));
  } finally {
    database.closeSync();
    rmSync(folder, { recursive: true });
  }
}

export const EVERY_PARQUET_TYPE = `
  SELECT 9007199254740993 AS big, 18446744073709551615::UBIGINT AS huge, 7::TINYINT AS "small one", 1.5::DOUBLE AS real, true AS flag,
    'é' AS word, '\\x00\\xFF'::BLOB AS bytes, -12345678901234567890.123456789::DECIMAL(29, 9) AS wide, 0.07::DECIMAL(4, 2) AS narrow,
    DATE '1969-12-31' AS day, TIME '03:04:05.000006' AS clock, TIMESTAMP '1969-12-31 23:59:59.999999' AS civil,
    TIMESTAMPTZ '2026-01-02 03:04:05.000006+00' AS instant, [1.10::DECIMAL(4, 2), 2] AS list, [[1], []] AS grid,
    {'since': DATE '2026-01-02', 'tags': ['a']} AS buyer, MAP {'k': 9007199254740993} AS map, '{"n": 12345678901234567890}'::JSON AS doc,
    NULL::DATE AS missing, '00000000-0000-0000-0000-000000000001'::UUID AS uuid`;
