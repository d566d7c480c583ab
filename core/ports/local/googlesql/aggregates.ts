import { coerce, NUMBERS, type Typed, typed, unify } from "./types.ts";
import { unsupported } from "./syntax.ts";

/** `call` makes DuckDB's call of an aggregate on some SQL, with the DISTINCT that the query asked for. */
type Rule = (value: Typed, call: (duckdb: string, sql?: string) => string, name: string) => Typed;

const onFloats =
  (duckdb: string): Rule =>
  (value, call, name) => {
    if (value.type === "NUMERIC") throw unsupported(`${name} on NUMERIC`);
    return typed("FLOAT64", call(duckdb, coerce(value, name, "INT64", "FLOAT64").sql));
  };

const onBooleans =
  (duckdb: string): Rule =>
  (value, call, name) =>
    typed("BOOL", call(duckdb, coerce(value, name, "BOOL").sql));

/** Every aggregate that is known to match, by the parser's name for it. */
export const AGGREGATES: Record<string, Rule> = {
  count: (_, call) => typed("INT64", call("count")),
  count_if: (value, call, name) =>
    typed("INT64", call("count", `CASE WHEN ${coerce(value, name, "BOOL").sql} THEN 1 END`)),
  sum: (value, call, name) => typed(coerce(value, name, ...NUMBERS).type, call("sum")),
  avg: onFloats("avg"),
  stddev: onFloats("stddev_samp"),
  stddev_samp: onFloats("stddev_samp"),
  stddev_pop: onFloats("stddev_pop"),
  variance: onFloats("var_samp"),
  // A NaN wins in GoogleSQL. DuckDB takes it for the greatest number, so only MIN differs.
  min: (value, call, name) =>
    typed(
      unify([value], name)[0].type,
      value.type === "FLOAT64"
        ? `CASE WHEN isnan(${call("max")}) THEN ${call("max")} ELSE ${call("min")} END`
        : call("min"),
    ),
  max: (value, call, name) => typed(unify([value], name)[0].type, call("max")),
  any_value: (value, call) => ({ ...value, text: undefined, digits: undefined, sql: call("any_value") }),
  logical_and: onBooleans("bool_and"),
  logical_or: onBooleans("bool_or"),
};
