import { getOrCreate } from "../values.ts";
import { type Column, lengthOf, NO_VALUES } from "./column.ts";
import { mixedColumn } from "./mixed-values.ts";
import { valuesIn } from "./read-column.ts";

/** Columns of further kinds are held as mixed values. */
const MAX_KINDS = 32;

/** One column with the values of all of these. */
export function concatenated(columns: Column[]): Column {
  const filled = columns.filter((column) => lengthOf(column) > 0);
  if (filled.length <= 1) return filled[0] ?? NO_VALUES;
  const kinds = new Map<string, { choice: number; parts: Column[] }>();
  const runs = filled.map((column) => {
    const part = kinds.size < MAX_KINDS || kinds.has(kindOf(column)) ? column : mixedColumn(valuesIn(column));
    const { choice, parts } = getOrCreate(kinds, kindOf(part), () => ({ choice: kinds.size, parts: [] }));
    parts.push(part);
    return { choice, length: lengthOf(part) };
  });
  const joined = [...kinds.values()].map(({ parts }) => ofOneKind(parts));
  if (joined.length === 1) return joined[0];
  const choices = runs.map(({ choice, length }) => new Uint8Array(length).fill(choice));
  return { type: "union", choices: endToEnd(Uint8Array, choices), columns: joined };
}

function kindOf(column: Column): string {
  if (column.type === "record") return JSON.stringify(column.names);
  return "columns" in column ? column.type + column.columns.length : column.type;
}

function ofOneKind(parts: Column[]): Column {
  const [first] = parts;
  /** One field of every part. */
  const all = <Part, Name extends keyof Part>(_first: Part, name: Name): Part[Name][] =>
    (parts as Part[]).map((part) => part[name]);
  const sideBySide = (columns: Column[][]): Column[] =>
    columns[0].map((_, i) => concatenated(columns.map((each) => each[i])));
  switch (first.type) {
    case "null":
      return { ...first, length: all(first, "length").reduce((a, b) => a + b) };
    case "number":
      return { ...first, numbers: endToEnd(Float64Array, all(first, "numbers")) };
    case "boolean":
      return { ...first, flags: endToEnd(Uint8Array, all(first, "flags")) };
    case "string":
      return { ...first, text: all(first, "text").join(""), lengths: endToEnd(Uint32Array, all(first, "lengths")) };
    case "list": {
      const inner = concatenated(all(first, "inner"));
      return { ...first, lengths: endToEnd(Uint32Array, all(first, "lengths")), inner };
    }
    case "union": {
      const columns = sideBySide(all(first, "columns"));
      return { ...first, choices: endToEnd(Uint8Array, all(first, "choices")), columns };
    }
    case "tuple":
    case "record":
      return { ...first, columns: sideBySide(all(first, "columns")) };
    default:
      return { ...first, values: all(first, "values").flat() };
  }
}

export function endToEnd<Numbers extends Float64Array | Uint32Array | Uint8Array>(
  type: new (length: number) => Numbers,
  parts: ArrayLike<number>[],
): Numbers {
  const whole = new type(parts.reduce((length, part) => length + part.length, 0));
  parts.reduce((offset, part) => (whole.set(part, offset), offset + part.length), 0);
  return whole;
}
