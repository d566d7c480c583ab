import { type Column, lengthOf } from "./column.ts";
import { unpackBags } from "./mixed-values.ts";
import { shapeOf } from "./shapes.ts";

/** Gives the next value. */
export type ColumnReader = () => unknown;

export function valuesIn(column: Column): unknown[] {
  return readMany(readerOf(column), lengthOf(column));
}

export function readMany(read: ColumnReader, count: number): unknown[] {
  const values: unknown[] = [];
  for (let i = 0; i < count; i++) values.push(read());
  return values;
}

/** Makes each value only when it is asked for, so that most die young. */
export function readerOf(column: Column): ColumnReader {
  let next = 0;
  switch (column.type) {
    case "null":
      return () => null;
    case "mixed":
      return () => column.values[next++];
    case "withBags":
      return () => unpackBags(column.values[next++]);
    case "number": {
      const { numbers } = column;
      return () => numbers[next++];
    }
    case "boolean": {
      const { flags } = column;
      return () => flags[next++] === 1;
    }
    case "string": {
      const { text, lengths } = column;
      let offset = 0;
      return () => text.slice(offset, (offset += lengths[next++]));
    }
    case "list": {
      const [{ lengths }, inner] = [column, readerOf(column.inner)];
      return () => readMany(inner, lengths[next++]);
    }
    case "union": {
      const [{ choices }, readers] = [column, column.columns.map(readerOf)];
      return () => readers[choices[next++]]();
    }
    case "tuple": {
      const readers = column.columns.map(readerOf);
      const [a, b, c] = readers;
      if (readers.length > 3) return () => readers.map((read) => read());
      return c ? () => [a(), b(), c()] : b ? () => [a(), b()] : () => [a()];
    }
    case "record":
      return shapeOf(column.names).reader(...column.columns.map(readerOf));
  }
}
