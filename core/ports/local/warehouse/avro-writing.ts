// Avro files as an extract job writes them.
import { randomBytes } from "node:crypto";
import { avroType } from "../../../bigquery/rows/avro.ts";
import { dateToDays, timestampToMicros, timeToMicros } from "../../../bigquery/rows/civil-time.ts";
import { decimalToUnscaled, unscaledToBytes } from "../../../bigquery/rows/decimals.ts";
import type { RowPage, TableField } from "../../warehouse.ts";
import { type AvroSchema, recordConverter, same } from "./avro-reading.ts";

const BLOCK_BYTES = 1024 * 1024;
const SYNC_MARKER_BYTES = 16;

/** An Avro type, and how a value in the form of a `RowPage` becomes one of it. */
interface Writing {
  type: AvroSchema;
  write: (value: never) => unknown;
}

function decimalWriting(precision: number, scale: number): Writing {
  return {
    type: { type: "bytes", logicalType: "decimal", precision, scale },
    write: (text: string) => unscaledToBytes(decimalToUnscaled(text, scale)),
  };
}

const WRITINGS: Record<string, Writing | undefined> = {
  BOOL: { type: "boolean", write: same },
  INT64: { type: "long", write: BigInt },
  FLOAT64: { type: "double", write: Number },
  NUMERIC: decimalWriting(38, 9),
  BIGNUMERIC: decimalWriting(77, 38),
  BYTES: { type: "bytes", write: (text: string) => Buffer.from(text, "base64") },
  JSON: { type: { type: "string", sqlType: "JSON" }, write: same },
  GEOGRAPHY: { type: { type: "string", sqlType: "GEOGRAPHY" }, write: same },
  DATETIME: { type: { type: "string", logicalType: "datetime" }, write: same },
  TIMESTAMP: { type: "long", write: timestampToMicros },
};
const LOGICAL_WRITINGS: Record<string, Writing | undefined> = {
  DATE: {
    type: { type: "int", logicalType: "date" },
    write: dateToDays,
  },
  TIME: { type: { type: "long", logicalType: "time-micros" }, write: (text: string) => BigInt(timeToMicros(text)) },
  TIMESTAMP: { type: { type: "long", logicalType: "timestamp-micros" }, write: timestampToMicros },
};

/** The Avro schema that BigQuery exports a table under, and how a row of a `RowPage` becomes its record. */
function avroWriting(
  fields: TableField[],
  useLogicalTypes: boolean,
): { schema: AvroSchema; write: (row: Record<string, unknown>) => unknown } {
  let records = 0;

  function ofRecord(members: TableField[]): Writing {
    const name = records++ === 0 ? "Root" : `Record${records}`;
    const writings = members.map((member) => ({ name: member.name, ...ofField(member) }));
    return {
      type: { type: "record", name, fields: writings.map(({ name, type }) => ({ name, type })) },
      write: recordConverter(writings.map(({ name, write }) => [name, write])),
    };
  }

  function ofField(field: TableField): Writing {
    const scalar = (useLogicalTypes ? LOGICAL_WRITINGS[field.type] : undefined) ?? WRITINGS[field.type];
    const { type, write } =
      field.type === "RECORD" ? ofRecord(field.fields!) : (scalar ?? { type: "string", write: same });
    if (field.mode === "REQUIRED") return { type, write };
    if (field.mode !== "REPEATED")
      return { type: ["null", type], write: (value) => (value === null ? null : write(value)) };
    return { type: { type: "array", items: type }, write: (values: never[]) => values.map((value) => write(value)) };
  }

  const { type, write } = ofRecord(fields);
  return { schema: type, write: write as (row: Record<string, unknown>) => unknown };
}

export async function* avroFile(
  batches: AsyncIterable<RowPage["rows"]>,
  fields: TableField[],
  useLogicalTypes: boolean,
): AsyncGenerator<Buffer> {
  const { schema, write } = avroWriting(fields, useLogicalTypes);
  const [type, long, metadata] = await Promise.all(
    [schema as object, { type: "long" }, { type: "map", values: "string" }].map((each) => avroType(each)),
  );
  const sync = randomBytes(SYNC_MARKER_BYTES);
  yield Buffer.concat([Buffer.from("Obj\x01"), metadata.toBuffer({ "avro.schema": JSON.stringify(schema) }), sync]);
  for await (const rows of batches) {
    for (let next = 0; next < rows.length;) {
      const records: Buffer[] = [];
      let sizeBytes = 0;
      for (; next < rows.length && sizeBytes < BLOCK_BYTES; sizeBytes += records.at(-1)!.length)
        records.push(type.toBuffer(write(rows[next++])));
      yield Buffer.concat([long.toBuffer(BigInt(records.length)), long.toBuffer(BigInt(sizeBytes)), ...records, sync]);
    }
  }
}
