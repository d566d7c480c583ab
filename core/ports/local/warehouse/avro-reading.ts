// Avro's types as a load job sees them.
import { daysToDate, microsToDatetime, microsToTime } from "../../../bigquery/rows/civil-time.ts";
import { bytesToUnscaled, unscaledToDecimal } from "../../../bigquery/rows/decimals.ts";
import { memberwise } from "../../../bigquery/rows/row-mapping.ts";
import type { LoadConfiguration, TableField } from "../../warehouse.ts";
import { invalid } from "./names.ts";

export type AvroSchema = string | AvroSchema[] | AvroDefinition;

interface AvroDefinition {
  type: AvroSchema;
  name?: string;
  logicalType?: string;
  sqlType?: string;
  precision?: number;
  scale?: number;
  items?: AvroSchema;
  values?: AvroSchema;
  fields?: { name: string; type: AvroSchema }[];
}

/** A BigQuery field, and how a decoded Avro value becomes what a JSON load file would hold for it. */
interface Reading extends Omit<TableField, "name"> {
  read: (value: never) => unknown;
}

const same = (value: unknown): unknown => value;
const BYTES: Reading = { type: "BYTES", read: (bytes: Buffer) => bytes.toString("base64") };
const PRIMITIVES: Record<string, Reading | undefined> = {
  boolean: { type: "BOOL", read: same },
  int: { type: "INT64", read: String },
  long: { type: "INT64", read: String },
  float: { type: "FLOAT64", read: same },
  double: { type: "FLOAT64", read: same },
  string: { type: "STRING", read: same },
  enum: { type: "STRING", read: same },
  bytes: BYTES,
  fixed: BYTES,
};
const LOGICAL_TYPES: Record<string, Reading | undefined> = {
  "int date": { type: "DATE", read: daysToDate },
  "int time-millis": { type: "TIME", read: (millis: number) => microsToTime(BigInt(millis) * 1000n) },
  "long time-micros": { type: "TIME", read: microsToTime },
  "long timestamp-millis": { type: "TIMESTAMP", read: (millis: bigint) => microsToDatetime(millis * 1000n) },
  "long timestamp-micros": { type: "TIMESTAMP", read: microsToDatetime },
  "long local-timestamp-millis": { type: "DATETIME", read: (millis: bigint) => microsToDatetime(millis * 1000n) },
  "long local-timestamp-micros": { type: "DATETIME", read: microsToDatetime },
};

/** The fields that BigQuery sees in an Avro file, and how to read its records. */
export function avroReading(
  schema: AvroSchema,
  { useAvroLogicalTypes, decimalTargetTypes = ["NUMERIC"] }: Partial<LoadConfiguration>,
): { fields: TableField[]; read: (record: unknown) => unknown } {
  const named = new Map<string, Reading>();
  const shortName = (name: string): string => name.slice(name.lastIndexOf(".") + 1);

  function ofDecimal({ precision = 38, scale = 0 }: AvroDefinition): Reading {
    const holds = {
      NUMERIC: scale <= 9 && precision - scale <= 29,
      BIGNUMERIC: scale <= 38 && precision - scale <= 39,
    };
    const targets = (["NUMERIC", "BIGNUMERIC", "STRING"] as const).filter((type) => decimalTargetTypes.includes(type));
    const read = (bytes: Buffer): string => unscaledToDecimal(bytesToUnscaled(bytes), scale);
    return { type: targets.find((type) => type === "STRING" || holds[type]) ?? targets.at(-1) ?? "NUMERIC", read };
  }

  function ofRecord(members: { name: string; type: AvroSchema }[]): Reading {
    const readings = members.map(({ name, type }) => ({ name, mode: "REQUIRED" as const, ...ofSchema(type) }));
    return {
      type: "RECORD",
      fields: readings.map(({ read: _read, ...field }) => field),
      read: memberwise(readings.map(({ name, read }) => [name, read])),
    };
  }

  function ofDefinition(definition: AvroDefinition): Reading {
    const { type, logicalType, sqlType } = definition;
    if (typeof type !== "string") return ofSchema(type);
    if (type === "record") return ofRecord(definition.fields!);
    if (type === "array") {
      const element = ofSchema(definition.items!);
      if (element.mode === "REPEATED") throw invalid("An Avro array of arrays cannot be loaded.");
      return { ...element, mode: "REPEATED", read: (values: never[]) => values.map((value) => element.read(value)) };
    }
    if (type === "map") {
      const entry = ofRecord([
        { name: "key", type: "string" },
        { name: "value", type: definition.values! },
      ]);
      const read = (map: object): unknown[] =>
        Object.entries<unknown>({ ...map }).map(([key, value]) => entry.read({ key, value } as never));
      return { ...entry, mode: "REPEATED", read };
    }
    if (logicalType === "decimal") return ofDecimal(definition);
    if (type === "string" && (sqlType === "JSON" || sqlType === "GEOGRAPHY")) return { type: sqlType, read: same };
    const reading =
      (useAvroLogicalTypes ? LOGICAL_TYPES[`${type} ${logicalType}`] : undefined) ??
      PRIMITIVES[type] ??
      named.get(shortName(type));
    if (!reading) throw invalid(`The Avro type ${type} cannot be loaded.`);
    return reading;
  }

  function ofSchema(part: AvroSchema): Reading {
    if (typeof part === "string") return ofDefinition({ type: part });
    if (!Array.isArray(part)) {
      const reading = ofDefinition(part);
      if (part.name) named.set(shortName(part.name), reading);
      return reading;
    }
    const branches = part.filter((branch) => branch !== "null");
    if (branches.length !== 1) throw invalid("The local warehouse loads only Avro unions of null and one type.");
    const reading = ofSchema(branches[0]);
    if (part.length === 1) return reading;
    return { mode: "NULLABLE", ...reading, read: (value) => (value === null ? null : reading.read(value)) };
  }

  const { fields, read } = ofSchema(schema);
  if (!fields) throw invalid("An Avro file must hold records.");
  return { fields, read: read as (record: unknown) => unknown };
}
