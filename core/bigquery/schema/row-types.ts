/** A row whose columns are not known at compile time. */
export type UnknownRow = Record<string, unknown>;

type Blank = " " | "\n" | "\t" | "\r";
type Trim<S extends string> = S extends `${Blank}${infer Rest}`
  ? Trim<Rest>
  : S extends `${infer Rest}${Blank}`
    ? Trim<Rest>
    : S;
type Word<S extends string> = Uppercase<Trim<S>>;

interface Column {
  name: string;
  type: string;
  mode: string;
}

type ColumnOf<S extends string> = S extends `${infer Name}:${infer Type}:${infer Mode}`
  ? { name: Trim<Name>; type: Word<Type>; mode: Word<Mode> }
  : S extends `${infer Name}:${infer Type}`
    ? { name: Trim<Name>; type: Word<Type>; mode: "NULLABLE" }
    : never;

type ColumnsOf<S extends string, Found = never> = S extends `${infer First},${infer Rest}`
  ? ColumnsOf<Rest, Found | ColumnOf<First>>
  : Found | ColumnOf<S>;

type ValueOf<Type> = Type extends "INT64" | "INTEGER" | "INT" | "SMALLINT" | "TINYINT" | "BYTEINT" | "FLOAT64" | "FLOAT"
  ? number
  : Type extends "BIGINT"
    ? bigint
    : Type extends "BOOL" | "BOOLEAN"
      ? boolean
      : Type extends "BYTES"
        ? Uint8Array
        : Type extends "JSON"
          ? unknown
          : string;

type WithMode<Value, Mode> = Mode extends "REQUIRED" ? Value : Mode extends "REPEATED" ? Value[] : Value | null;

/** Whether a schema is a list of `name:TYPE`, rather than JSON, whose every character is known at compile time. */
type IsLiteral<S> = S extends `${string}{${string}`
  ? false
  : S extends string
    ? Record<never, never> extends Record<S, 1>
      ? false
      : true
    : false;

/** The type of a row that is read with this schema. Only a literal string gives more than a record of unknowns. */
export type RowOf<S> = S extends string
  ? IsLiteral<S> extends true
    ? { [C in Extract<ColumnsOf<S>, Column> as C["name"]]: WithMode<ValueOf<C["type"]>, C["mode"]> }
    : UnknownRow
  : UnknownRow;

/** The forms that a sink takes for a type. Whether one value fits is checked when it is written. */
type InputOf<Type> = Type extends "JSON"
  ? unknown
  : Type extends "BOOL" | "BOOLEAN"
    ? boolean | string
    : Type extends "BYTES"
      ? Uint8Array | string
      : Type extends "TIMESTAMP"
        ? string | Date | number
        : Type extends "DATE" | "DATETIME"
          ? string | Date
          : Type extends "TIME"
            ? string
            : Type extends "GEOGRAPHY"
              ? string | object
              : Type extends "STRING"
                ? string | number | bigint | boolean | Date
                : number | bigint | string;

type Accepted<C extends Column> = C["mode"] extends "REPEATED" ? Iterable<InputOf<C["type"]>> : InputOf<C["type"]>;

type KeysOf<T> = T extends unknown ? keyof T : never;
type Fits<Value, Wanted> = unknown extends Value ? true : [Value] extends [Wanted | null | undefined] ? true : false;

type ColumnProblem<T, C> = C extends Column
  ? C["name"] extends keyof T
    ? Fits<T[C["name"]], Accepted<C>> extends true
      ? never
      : `the field ${C["name"]} does not fit ${C["type"]}`
    : C["mode"] extends "REQUIRED"
      ? `the REQUIRED column ${C["name"]} is not in the row`
      : never
  : never;

type StrayField<T, S extends string> = Exclude<KeysOf<T> & string, Extract<ColumnsOf<S>, Column>["name"]>;

/** What is wrong, in words, with writing a `T` under the schema `S`. `never` when nothing is known to be. */
export type RowProblem<T, S, AllowsUnknownFields = false> = S extends string
  ? IsLiteral<S> extends false
    ? never
    : unknown extends T
      ? never
      : string extends KeysOf<T>
        ? never
        : [T] extends [object]
          ? | ColumnProblem<T, ColumnsOf<S>>
            | (AllowsUnknownFields extends true ? never : `the field ${StrayField<T, S>} is not in the schema`)
          : "a row must be an object"
  : never;
