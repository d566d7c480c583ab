import type { Schema, Type } from "avsc";
import type { TableField, TableSchema } from "../ports/warehouse.ts";
import * as time from "./civil-time.ts";
import * as decimals from "./decimals.ts";
import { jsonText } from "./json-values.ts";
import { standardType } from "./schema.ts";

type Row = Record<string, unknown>;
type Convert = (value: never) => unknown;

export interface AvroOptions {
  /** Load jobs take a DATETIME as `local-timestamp-micros`. Exports and the Read API give it as text. */
  datetimeAsText?: boolean;
}

/** Rows are in the form that `rowReader` gives. An INT64 is read as a number, or as a bigint beyond 2^53. */
export interface AvroRows {
  avroSchema: object;
  encode(row: Row): Buffer;
  /** Reads rows that follow one another, as in a block of a file or in a reply of the Read API. */
  decode(bytes: Buffer): Row[];
  /** Converts a record that avsc decoded with `avroType`. */
  fromAvro(record: unknown): Row;
  /** The start of an uncompressed container file. `sync` is its 16-byte marker. */
  fileHeader(sync: Buffer): Buffer;
  /** One block of that file. BigQuery takes up to 16 MB in one. */
  fileBlock(encodedRows: Buffer[], sync: Buffer, rowCount?: number): Buffer;
}

const AVRO_NAME = /^[A-Za-z_]\w*$/;
const same: Convert = (value) => value;
const narrow = (integer: bigint): number | bigint =>
  Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;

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

/** Maps a BigQuery schema to Avro with logical types, and rows to and from it. */
export async function avroRows(schema: TableSchema, options: AvroOptions = {}): Promise<AvroRows> {
  const { parse } = await import("lossless-json");
  const parseJson = (text: string): unknown =>
    parse(text, null, (digits) => (/^-?\d+$/.test(digits) ? narrow(BigInt(digits)) : Number(digits)));
  const { avro: avroSchema, to, from } = recordMapping(schema.fields, "Root", { ...options, parseJson });
  const [type, long, metadata] = await Promise.all(
    [avroSchema as object, { type: "long" }, { type: "map", values: "bytes" }].map((each) => avroType(each)),
  );
  const fromAvro = from as (record: unknown) => Row;
  return {
    avroSchema: avroSchema as object,
    encode: (row) => type.toBuffer(to(row as never)),
    decode(bytes) {
      const rows: Row[] = [];
      for (let at = 0; at < bytes.length;) {
        const decoded = type.decode(bytes, at);
        if (decoded.offset < 0) throw new Error("The Avro data ends in the middle of a row.");
        rows.push(fromAvro(decoded.value));
        at = decoded.offset;
      }
      return rows;
    },
    fromAvro,
    fileHeader(sync) {
      const entries = { "avro.schema": Buffer.from(JSON.stringify(avroSchema)), "avro.codec": Buffer.from("null") };
      return Buffer.concat([Buffer.from("Obj\x01"), metadata.toBuffer(entries), sync]);
    },
    fileBlock(rows, sync, rowCount = rows.length) {
      const size = rows.reduce((bytes, row) => bytes + row.length, 0);
      return Buffer.concat([long.toBuffer(BigInt(rowCount)), long.toBuffer(BigInt(size)), ...rows, sync]);
    },
  };
}

interface Mapping {
  avro: unknown;
  to: Convert;
  from: Convert;
}
type MappingOptions = AvroOptions & { parseJson(text: string): unknown };

function recordMapping(fields: TableField[], name: string, options: MappingOptions): Mapping {
  const mappings = fields.map((field, i) => fieldMapping(field, `${name}_${i}`, options));
  const convert = (direction: "to" | "from"): Convert => {
    const empty: Row = Object.fromEntries(fields.map((field) => [field.name, null]));
    return (record: Row) => {
      const converted = { ...empty };
      fields.forEach((field, i) => (converted[field.name] = mappings[i][direction](record[field.name] as never)));
      return converted;
    };
  };
  return {
    avro: { type: "record", name, fields: fields.map((field, i) => ({ name: field.name, type: mappings[i].avro })) },
    to: convert("to"),
    from: convert("from"),
  };
}

function fieldMapping(field: TableField, recordName: string, options: MappingOptions): Mapping {
  const type = standardType(field.type);
  const mapping =
    type === "RECORD" ? recordMapping(field.fields ?? [], recordName, options) : scalarMapping(type, options);
  if (field.mode === "REQUIRED") return mapping;
  const isArray = field.mode === "REPEATED";
  const lift = (convert: Convert): Convert =>
    isArray
      ? (items: never[]) => items.map((item) => convert(item))
      : (value) => (value === null ? null : convert(value));
  const avro = isArray ? { type: "array", items: mapping.avro } : ["null", mapping.avro];
  return { avro, to: lift(mapping.to), from: lift(mapping.from) };
}

function scalarMapping(type: string, options: MappingOptions): Mapping {
  const micros = (logicalType: string, to: Convert, from: Convert): Mapping => ({
    avro: { type: "long", logicalType },
    to,
    from,
  });
  const decimal = (precision: number, scale: number): Mapping => ({
    avro: { type: "bytes", logicalType: "decimal", precision, scale },
    to: (text: string) => decimals.unscaledToBytes(decimals.decimalToUnscaled(text, scale)),
    from: (bytes: Buffer) => decimals.unscaledToDecimal(decimals.bytesToUnscaled(bytes), scale),
  });
  switch (type) {
    case "INT64":
      return { avro: "long", to: BigInt, from: narrow };
    case "BIGINT":
      return { avro: "long", to: BigInt, from: same };
    case "FLOAT64":
      return { avro: "double", to: same, from: same };
    case "BOOL":
      return { avro: "boolean", to: same, from: same };
    case "BYTES":
      return {
        avro: "bytes",
        to: (bytes: Uint8Array) => Buffer.from(bytes),
        from: (bytes: Buffer) => new Uint8Array(bytes),
      };
    case "NUMERIC":
      return decimal(38, decimals.NUMERIC_SCALE);
    case "BIGNUMERIC":
      return decimal(77, decimals.BIGNUMERIC_SCALE);
    case "DATE":
      return { avro: { type: "int", logicalType: "date" }, to: time.dateToDays, from: time.daysToDate };
    case "TIME":
      return micros("time-micros", (text: string) => BigInt(time.timeToMicros(text)), time.microsToTime);
    case "TIMESTAMP":
      return micros("timestamp-micros", time.timestampToMicros, time.microsToTimestamp);
    case "DATETIME":
      if (options.datetimeAsText)
        return { avro: { type: "string", logicalType: "datetime" }, to: same, from: time.readDatetime };
      return micros("local-timestamp-micros", time.timestampToMicros, time.microsToDatetime);
    case "JSON":
      return {
        avro: { type: "string", sqlType: "JSON" },
        to: (value) => jsonText(value),
        from: (text) => options.parseJson(text),
      };
    default:
      return { avro: type === "GEOGRAPHY" ? { type: "string", sqlType: type } : "string", to: same, from: same };
  }
}
