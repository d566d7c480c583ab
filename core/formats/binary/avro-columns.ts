import type { Type, types } from "avsc";
import {
  BYTES,
  type Column,
  DATE,
  decimal,
  integer,
  list,
  map,
  orNull,
  plain,
  record,
  temporal,
  type TimeUnit,
} from "./columns.ts";

interface Declaration {
  type?: unknown;
  logicalType?: string;
  precision?: number;
  scale?: number;
  items?: unknown;
  values?: unknown;
  fields?: { type: unknown }[];
}

const PRIMITIVES: Record<string, Column> = {
  boolean: plain("BOOL"),
  int: plain("INT64"),
  "abstract:long": integer(),
  float: plain("FLOAT64"),
  double: plain("FLOAT64"),
  bytes: BYTES,
  fixed: BYTES,
};
const TEMPORAL_TYPES = { time: "TIME", timestamp: "TIMESTAMP", "local-timestamp": "DATETIME" } as const;

/** avsc drops the logical types that it has no class for, so the schema is walked beside the type made from it. */
export function avroColumn(type: Type, schema: unknown, named = new Map<Type, Column>()): Column {
  const known = named.get(type);
  if (known) return known;
  if (Array.isArray(schema)) return unionColumn((type as types.WrappedUnionType).types, schema, named);
  const declared = schema as Declaration;
  if (typeof declared.type === "object") return avroColumn(type, declared.type, named);
  if (type.typeName === "array") return list(avroColumn((type as types.ArrayType).itemsType, declared.items, named));
  if (type.typeName === "map")
    return map(avroColumn((type as types.MapType).valuesType as Type, declared.values, named));

  let column = logicalColumn(declared) ?? PRIMITIVES[type.typeName] ?? plain("STRING");
  if (declared.fields) {
    // A record that holds itself has no end as a RECORD.
    named.set(type, { type: "JSON", convert: (value) => column.convert(value) });
    const { fields } = type as types.RecordType;
    column = record(fields.map((field, i) => [field.name, avroColumn(field.type, declared.fields![i].type, named)]));
  }
  if (type.name !== undefined) named.set(type, column);
  return column;
}

function logicalColumn({ logicalType = "", precision = 38, scale = 0 }: Declaration): Column | undefined {
  if (logicalType === "decimal") return decimal(precision, scale);
  if (logicalType === "date") return DATE;
  // BigQuery's own, on a string.
  if (logicalType === "datetime") return plain("DATETIME");
  const [, kind, unit] = /^(time|timestamp|local-timestamp)-(millis|micros|nanos)$/.exec(logicalType) ?? [];
  return kind ? temporal(TEMPORAL_TYPES[kind as keyof typeof TEMPORAL_TYPES], unit as TimeUnit) : undefined;
}

function unionColumn(branches: Type[], schemas: unknown[], named: Map<Type, Column>): Column {
  const columns = new Map<string, Column>();
  branches.forEach((branch, i) => {
    if (branch.typeName !== "null") columns.set(branch.branchName!, avroColumn(branch, schemas[i], named));
  });
  const convert = (wrapped: Record<string, unknown>): unknown => {
    for (const name in wrapped) return orNull(columns.get(name)!)(wrapped[name]);
    return null;
  };
  return { ...(columns.size === 1 ? [...columns.values()][0] : { type: "JSON" }), convert };
}
