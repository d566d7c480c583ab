import type { Schema, Type } from "avsc";
import type { ByteBuffer } from "../../formats/byte-buffer.ts";
import type { TableField, TableSchema } from "../../ports/warehouse.ts";
import * as time from "./civil-time.ts";
import * as decimals from "./decimals.ts";
import { jsonText } from "./json-values.ts";
import { memberwise } from "./row-mapping.ts";
import { standardType } from "../schema/schema.ts";

type Row = Record<string, unknown>;
type Convert = (value: never) => unknown;

export interface AvroOptions {
  /**
   * As BigQuery writes Avro, rather than as it loads it: a DATETIME is text. The rows are then those of a `RowPage`.
   * Without `logicalTypes`, a DATE and a TIME are text too, and a TIMESTAMP is a bare long.
   */
  exported?: { logicalTypes: boolean };
}

export interface AvroRows {
  avroSchema: object;
  /** Adds a row, in the form that `rowReader` gives, to `out`. */
  encode(row: Row, out: ByteBuffer): void;
  /** The start of an uncompressed container file. `sync` is its 16-byte marker. */
  fileHeader(sync: Buffer): Buffer;
  /** One block of that file. BigQuery takes up to 16 MB in one. */
  fileBlock(encodedRows: Buffer, rowCount: number, sync: Buffer): Buffer;
}

const AVRO_NAME = /^[A-Za-z_]\w*$/;
const same: Convert = (value) => value;

/** The first column whose name Avro cannot hold. */
export function nameUnfitForAvro(fields: TableField[]): string | undefined {
  for (const field of fields) {
    const name = AVRO_NAME.test(field.name) ? nameUnfitForAvro(field.fields ?? []) : field.name;
    if (name !== undefined) return name;
  }
  return undefined;
}

/** An avsc type whose longs are bigints. */
export async function avroType(avroSchema: object, wrapUnions: "never" | "always" = "never"): Promise<Type> {
  const { default: avro } = await import("avsc");
  const long = avro.types.LongType.__with({
    fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
    toBuffer(integer: bigint) {
      const bytes = Buffer.allocUnsafe(8);
      bytes.writeBigInt64LE(integer);
      return bytes;
    },
    fromJSON: BigInt,
    toJSON: Number,
    isValid: (value: unknown) => typeof value === "bigint",
    compare: (a: bigint, b: bigint) => Number(a > b) - Number(a < b),
  });
  const typeHook = (schema: unknown): Type | undefined =>
    schema === "long" || (schema as { type?: unknown } | null)?.type === "long" ? long : undefined;
  return avro.Type.forSchema(avroSchema as Schema, { typeHook, wrapUnions });
}

/** Maps a BigQuery schema to Avro with logical types, and rows to it. */
export async function avroRows(schema: TableSchema, options: AvroOptions = {}): Promise<AvroRows> {
  const { avro: avroSchema, convert } = recordMapping(schema.fields, "Root", options);
  const [type, long, metadata] = await Promise.all(
    [avroSchema as object, { type: "long" }, { type: "map", values: "bytes" }].map((each) => avroType(each)),
  );
  return {
    avroSchema: avroSchema as object,
    encode(row, out) {
      const record = convert(row as never);
      let end;
      // A negative result is the number of bytes that were lacking.
      while ((end = type.encode(record, out.bytes, out.length)) < 0) out.reserve(out.bytes.length - out.length - end);
      out.length = end;
    },
    fileHeader(sync) {
      const entries = { "avro.schema": Buffer.from(JSON.stringify(avroSchema)), "avro.codec": Buffer.from("null") };
      return Buffer.concat([Buffer.from("Obj\x01"), metadata.toBuffer(entries), sync]);
    },
    fileBlock: (rows, rowCount, sync) =>
      Buffer.concat([long.toBuffer(BigInt(rowCount)), long.toBuffer(BigInt(rows.length)), rows, sync]),
  };
}

interface Mapping {
  avro: unknown;
  convert: Convert;
}

function recordMapping(fields: TableField[], name: string, options: AvroOptions): Mapping {
  const mappings = fields.map((field, i) => fieldMapping(field, `${name}_${i}`, options));
  return {
    avro: { type: "record", name, fields: fields.map((field, i) => ({ name: field.name, type: mappings[i].avro })) },
    convert: memberwise(fields.map((field, i) => [field.name, mappings[i].convert])),
  };
}

function fieldMapping(field: TableField, recordName: string, options: AvroOptions): Mapping {
  const type = standardType(field.type);
  const { avro, convert } =
    type === "RECORD" ? recordMapping(field.fields ?? [], recordName, options) : scalarMapping(type, options);
  if (field.mode === "REQUIRED") return { avro, convert };
  return field.mode === "REPEATED"
    ? { avro: { type: "array", items: avro }, convert: (items: never[]) => items.map((item) => convert(item)) }
    : { avro: ["null", avro], convert: (value) => (value === null ? null : convert(value)) };
}

function scalarMapping(type: string, { exported }: AvroOptions): Mapping {
  const micros = (logicalType: string, convert: Convert): Mapping => ({ avro: { type: "long", logicalType }, convert });
  const decimal = (precision: number, scale: number): Mapping => ({
    avro: { type: "bytes", logicalType: "decimal", precision, scale },
    convert: (text: string) => decimals.unscaledToBytes(decimals.decimalToUnscaled(text, scale)),
  });
  if (exported?.logicalTypes === false) {
    if (type === "TIMESTAMP") return { avro: "long", convert: time.timestampToMicros };
    if (type === "DATE" || type === "TIME") return { avro: "string", convert: same };
  }
  switch (type) {
    case "INT64":
    case "BIGINT":
      return { avro: "long", convert: BigInt };
    case "FLOAT64":
      return { avro: "double", convert: Number };
    case "BOOL":
      return { avro: "boolean", convert: same };
    case "BYTES":
      return {
        avro: "bytes",
        convert: exported ? (text: string) => Buffer.from(text, "base64") : (bytes: Uint8Array) => Buffer.from(bytes),
      };
    case "NUMERIC":
      return decimal(38, decimals.NUMERIC_SCALE);
    case "BIGNUMERIC":
      return decimal(77, decimals.BIGNUMERIC_SCALE);
    case "DATE":
      return { avro: { type: "int", logicalType: "date" }, convert: time.dateToDays };
    case "TIME":
      return micros("time-micros", (text: string) => BigInt(time.timeToMicros(text)));
    case "TIMESTAMP":
      return micros("timestamp-micros", time.timestampToMicros);
    case "DATETIME":
      if (exported) return { avro: { type: "string", logicalType: "datetime" }, convert: same };
      return micros("local-timestamp-micros", time.timestampToMicros);
    case "JSON":
      return { avro: { type: "string", sqlType: "JSON" }, convert: exported ? same : (value) => jsonText(value) };
    default:
      return { avro: type === "GEOGRAPHY" ? { type: "string", sqlType: type } : "string", convert: same };
  }
}
