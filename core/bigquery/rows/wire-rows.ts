import { parseJson } from "../../formats/json/parse.ts";
import type { RowLine, TypedRow } from "../../ports/streams.ts";
import type { TableField } from "../../ports/warehouse.ts";
import { dateToDays, daysToDate, microsToTimestamp, timestampToMicros } from "./civil-time.ts";
import { jsonText } from "./json-values.ts";
import { type Conversions, JSON_FROM_TEXT } from "./row-mapping.ts";
import { encoderFor } from "./row-encoder.ts";
import { rowReader } from "./values.ts";

export function lineReader(fields: TableField[]): (line: RowLine) => TypedRow {
  const read = rowReader(fields, { wideIntegers: true });
  return (line) => read(parseJson(line, true));
}

/** For a row that came over the wire. One that does not fit stays as it came, for the warehouse to refuse. */
export function lineWriter(fields: TableField[]): (row: TypedRow) => RowLine {
  const encode = encoderFor(fields);
  return (row) => {
    try {
      return encode(row);
    } catch {
      return `${jsonText(row)}\n`;
    }
  };
}

/** Rows as JSON can carry them exactly, which is how `insertAll` takes them. */
export const TO_JSON: Conversions = {
  INT64: String,
  FLOAT64: (number: number) => (Object.is(number, -0) ? "-0.0" : Number.isFinite(number) ? number : String(number)),
  BYTES: (bytes: Uint8Array) => Buffer.from(bytes).toString("base64"),
  JSON: (value) => jsonText(value),
};

/** To the types that the Storage Write client's descriptors give each column, and back. */
export const TO_PROTO: Conversions = {
  INT64: String,
  DATE: dateToDays,
  TIMESTAMP: (text: string) => String(timestampToMicros(text)),
  JSON: TO_JSON.JSON,
};

export const FROM_PROTO: Conversions = {
  ...JSON_FROM_TEXT,
  DATE: daysToDate,
  TIMESTAMP: (micros: string) => microsToTimestamp(BigInt(micros)),
};
