import { type Column, fromColumn, shapeOf, toColumn } from "./codec.ts";
import { SizeMeter } from "./values.ts";

/**
 * Values held as columns, of which any can be made again. They take a fraction of the memory of objects, and give the
 * collector next to nothing to trace or copy.
 */
export interface PackedValues {
  at(index: number): unknown;
  bytes: number;
}

export function packValues(values: readonly unknown[]): PackedValues {
  const size = new SizeMeter();
  return { at: readerOf(toColumn(values, 0), size), bytes: size.bytes };
}

/** Where each of some runs starts, and where the last ends. */
function startsOf(lengths: Uint8Array | Uint32Array, size: SizeMeter): Uint32Array {
  const starts = new Uint32Array(lengths.length + 1);
  for (let i = 0; i < lengths.length; i++) starts[i + 1] = starts[i] + lengths[i];
  size.bytes += starts.byteLength;
  return starts;
}

function readerOf(column: Column, size: SizeMeter): (index: number) => unknown {
  switch (column.type) {
    case "mixed":
    case "withBags": {
      const values = fromColumn(column);
      for (const value of values) size.add(value);
      return (i) => values[i];
    }
    case "number": {
      const { numbers } = column;
      size.bytes += numbers.byteLength;
      return (i) => numbers[i];
    }
    case "boolean": {
      const { flags } = column;
      size.bytes += flags.byteLength;
      return (i) => flags[i] === 1;
    }
    case "string": {
      const [{ text }, starts] = [column, startsOf(column.lengths, size)];
      size.bytes += 2 * text.length;
      return (i) => text.slice(starts[i], starts[i + 1]);
    }
    case "nullable": {
      const [inner, starts] = [readerOf(column.inner, size), startsOf(column.present, size)];
      return (i) => (starts[i] === starts[i + 1] ? null : inner(starts[i]));
    }
    case "list": {
      const [inner, starts] = [readerOf(column.inner, size), startsOf(column.lengths, size)];
      return (i) => {
        const items: unknown[] = [];
        for (let at = starts[i]; at < starts[i + 1]; at++) items.push(inner(at));
        return items;
      };
    }
    case "tuple": {
      const readers = column.columns.map((each) => readerOf(each, size));
      const [a, b, c] = readers;
      if (readers.length > 3) return (i) => readers.map((read) => read(i));
      return c ? (i) => [a(i), b(i), c(i)] : b ? (i) => [a(i), b(i)] : (i) => [a(i)];
    }
    case "record":
      return shapeOf(column.names).reader(...column.columns.map((each) => readerOf(each, size)));
  }
}
