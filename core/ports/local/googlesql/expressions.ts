import type { QueryParameter } from "../../warehouse.ts";
import { AGGREGATES } from "./aggregates.ts";
import { cast, literal, NULL, parameterValues, typeNamed } from "./constants.ts";
import { callScalar, isScalar } from "./functions.ts";
import { PART } from "./time-functions.ts";
import { type Column, resolve, type Scope } from "./scope.ts";
import {
  type Identifier,
  invalidQuery,
  kindOf,
  partsOf,
  sameName,
  spoken,
  type Syntax,
  unsupported,
} from "./syntax.ts";
import { coerce, type Typed, typed, unify } from "./types.ts";

export interface Relation {
  /** A query whose columns are named c0, c1 and so on. */
  sql: string;
  columns: Column[];
}

export interface Surroundings {
  scope: Scope;
  parameters: QueryParameter[];
  subquery(query: Syntax, outer: Scope): Relation;
}

/** Every part that any understood node has. */
interface Parts {
  this: Syntax;
  expressions: Syntax[];
  args: Syntax[];
  name: string;
  not: boolean;
  distinct: boolean;
  star: boolean;
  operand: Syntax | null;
  whens: [Syntax, Syntax][];
  else_: Syntax | null;
  query: Syntax | null;
  unnest: Syntax | null;
  low: Syntax;
  high: Syntax;
  to: Record<string, string>;
  field: string;
  position: string;
  separator: Syntax | null;
  order_by: Ordering[] | null;
}

export interface Ordering {
  this: Syntax;
  desc: boolean;
  nulls_first: boolean | null;
}

const BINARY = ["left", "right"];
const PAIR = ["this", "expression"];

/** The calls that the parser has a node of their own for: GoogleSQL's name, and where the arguments are. */
const CALLS: Record<string, [name: string, parts: string[]]> = {
  ...Object.fromEntries(
    Object.entries({
      add: "+",
      sub: "-",
      mul: "*",
      div: "/",
      eq: "=",
      neq: "<>",
      lt: "<",
      lte: "<=",
      gt: ">",
      gte: ">=",
    })
      .concat(
        Object.entries({ and: "AND", or: "OR", like: "LIKE", concat: "CONCAT", null_safe_neq: "IS DISTINCT FROM" }),
      )
      .map(([kind, name]) => [kind, [name, BINARY]]),
  ),
  neg: ["NEGATION", ["this"]],
  if_func: ["IF", ["condition", "true_value", "false_value"]],
  coalesce: ["COALESCE", ["expressions"]],
  greatest: ["GREATEST", ["expressions"]],
  least: ["LEAST", ["expressions"]],
  safe_divide: ["SAFE_DIVIDE", PAIR],
  mod_func: ["MOD", PAIR],
  power: ["POW", PAIR],
  starts_with: ["STARTS_WITH", PAIR],
  ends_with: ["ENDS_WITH", PAIR],
  round: ["ROUND", ["this", "decimals"]],
  substring: ["SUBSTR", ["this", "start", "length"]],
  str_position: ["STRPOS", ["this", "substr"]],
};

/** The names of a column reference, or undefined for any other expression. */
export function pathOf(node: Syntax): string[] | undefined {
  const { column, dot } = node as {
    column?: { name: Identifier; table: Identifier | null };
    dot?: { this: Syntax; field: Identifier };
  };
  if (column) return [...(column.table ? [column.table.name] : []), column.name.name];
  const record = dot && pathOf(dot.this);
  return record && [...record, dot.field.name];
}

/** GoogleSQL sorts nulls first, and NaN next. */
export function sortKey(value: Typed, { desc, nulls_first }: Ordering): string {
  const direction = `${desc ? "DESC" : "ASC"} NULLS ${(nulls_first ?? !desc) ? "FIRST" : "LAST"}`;
  const [{ sql, type }] = unify([value], "ORDER BY");
  return `${type === "FLOAT64" ? `NOT isnan(${sql}) ${direction}, ` : ""}${sql} ${direction}`;
}

export function translateExpression(node: Syntax, around: Surroundings): Typed {
  const kind = kindOf(node);
  const of = (child: Syntax): Typed => translateExpression(child, around);
  const parts = (...understood: string[]): Parts =>
    partsOf<Parts>(node[kind], kind, ...(understood as (keyof Parts)[]));
  const negatedIf = (not: boolean, value: Typed): Typed => (not ? callScalar("NOT", [value]) : value);

  const path = pathOf(node);
  if (path) return path[0].startsWith("@") ? scalarParameter(path[0], around) : resolve(around.scope, path);
  const negated = (node.neg as { this: { literal?: { literal_type: string; value: string } } } | undefined)?.this
    .literal;
  if (negated?.literal_type === "number") return literal({ ...negated, value: `-${negated.value}` });
  if (kind === "mod") throw invalidQuery("GoogleSQL has no % operator. Use MOD(a, b).");
  if (kind in AGGREGATES || kind === "string_agg") return aggregate(kind, node, around);

  switch (kind) {
    case "null":
      return NULL;
    case "boolean":
      return typed("BOOL", String((node.boolean as { value: boolean }).value));
    case "literal":
      return literal(node.literal as Parameters<typeof literal>[0]);
    case "var":
      return { type: PART, sql: (node.var as { this: string }).this.toUpperCase() };
    case "paren":
      return of(parts("this").this);
    case "cast":
    case "safe_cast":
      return cast(of(parts("this", "to").this), typeNamed(parts("this", "to").to), kind === "safe_cast");
    case "is_null":
      return negatedIf(parts("this", "not").not, typed("BOOL", `${of(parts("this", "not").this).sql} IS NULL`));
    case "is_true":
    case "is_false": {
      const { this: value, not } = parts("this", "not");
      return negatedIf(not, typed("BOOL", `${coerce(of(value), spoken(kind), "BOOL").sql} ${spoken(kind)}`));
    }
    case "null_safe_eq":
      return negatedIf(true, of({ null_safe_neq: node[kind] }));
    case "between": {
      const { this: value, low, high, not } = parts("this", "low", "high", "not");
      return negatedIf(
        not,
        callScalar("AND", [callScalar(">=", [of(value), of(low)]), callScalar("<=", [of(value), of(high)])]),
      );
    }
    case "in": {
      const membership = parts("this", "expressions", "query", "unnest", "not");
      return negatedIf(membership.not, isIn(membership, around));
    }
    case "exists":
      return negatedIf(
        parts("this", "not").not,
        typed("BOOL", `EXISTS (${around.subquery(parts("this", "not").this, around.scope).sql})`),
      );
    case "subquery":
      return onlyColumn(around.subquery(parts("this").this, around.scope));
    case "case": {
      const { operand, whens, else_ } = parts("operand", "whens", "else_");
      const results = unify([...whens.map(([, result]) => of(result)), else_ ? of(else_) : NULL], "CASE");
      const test = (when: Syntax): Typed =>
        operand ? callScalar("=", [of(operand), of(when)]) : coerce(of(when), "WHEN", "BOOL");
      const branches = whens.map(([when], i) => `WHEN ${test(when).sql} THEN ${results[i].sql}`);
      return typed(results[0].type, `CASE ${branches.join(" ")} ELSE ${results[whens.length].sql} END`);
    }
    case "extract": {
      const { this: time, field } = parts("this", "field");
      const part = typeof field === "string" ? field : Object.values(field as object).join();
      return callScalar("EXTRACT", [{ type: PART, sql: part.toUpperCase() }, of(time)]);
    }
    case "trim":
      return callWith(
        "TRIM",
        { ...parts("this", "characters", "position"), position: null },
        ["this", "characters"],
        around,
      );
    case "function":
      if (!isScalar(parts("args").name.toUpperCase())) throw unsupported(parts("args").name.toUpperCase());
      return callWith(parts("args").name.toUpperCase(), node[kind], ["args"], around);
  }
  const [name, argumentParts] = CALLS[kind] ?? [kind.toUpperCase(), ["this"]];
  if (!isScalar(name))
    throw unsupported((node[kind] as Partial<Parts> | null)?.name?.toUpperCase?.() ?? kind.toUpperCase());
  return callWith(name, node[kind], argumentParts, around);
}

function callWith(name: string, node: unknown, argumentParts: string[], around: Surroundings): Typed {
  const parts = partsOf<Record<string, unknown>>(node, name, ...argumentParts);
  const args = argumentParts.flatMap((part) => (parts?.[part] ?? []) as Syntax[]);
  return callScalar(
    name,
    args.flatMap((arg) => (kindOf(arg) === "interval" ? interval(arg, around) : translateExpression(arg, around))),
  );
}

/** `INTERVAL 1 DAY` is passed as two arguments. */
function interval(node: Syntax, around: Surroundings): Typed[] {
  const { this: amount, unit } = partsOf<{ this: Syntax; unit: { unit?: string } | null }>(
    node.interval,
    "INTERVAL",
    "this",
    "unit",
  );
  const value = translateExpression(amount, around);
  if (!unit?.unit) throw unsupported("INTERVAL with several parts");
  // The parser makes a string of a number here.
  return [value.text === undefined ? value : cast(value, "INT64", false), { type: PART, sql: unit.unit.toUpperCase() }];
}

function parameter(reference: string, { parameters }: Surroundings): QueryParameter {
  const found = parameters.find(({ name }) => sameName(`@${name}`, reference));
  if (!found) throw invalidQuery(`Query parameter '${reference.slice(1)}' not found.`);
  return found;
}

function scalarParameter(reference: string, around: Surroundings): Typed {
  const found = parameter(reference, around);
  if (found.parameterType.arrayType) throw unsupported("array parameters outside IN UNNEST");
  return parameterValues(found)[0];
}

function onlyColumn({ sql, columns }: Relation): Typed {
  if (columns.length !== 1) throw invalidQuery("A subquery in an expression must have one column.");
  return { type: columns[0].type, field: columns[0].field, sql: `(${sql})` };
}

function isIn({ this: needle, expressions, query, unnest }: Parts, around: Surroundings): Typed {
  const value = translateExpression(needle, around);
  if (query) {
    const haystack = around.subquery(query, around.scope);
    const [left, right] = unify([value, { ...onlyColumn(haystack), sql: "c0" }], "IN");
    if (left.type === "FLOAT64") throw unsupported("IN with a subquery on FLOAT64");
    return typed("BOOL", `${left.sql} IN (SELECT ${right.sql} FROM (${haystack.sql}))`);
  }
  const reference = unnest && pathOf(unnest)?.[0];
  if (unnest && !reference?.startsWith("@")) throw unsupported("IN UNNEST of anything but a parameter");
  const candidates = reference
    ? parameterValues(parameter(reference, around))
    : expressions.map((each) => translateExpression(each, around));
  return callScalar("OR", [
    typed("BOOL", "false"),
    ...candidates.map((candidate) => callScalar("=", [value, candidate])),
  ]);
}

function aggregate(kind: string, node: Syntax, surroundings: Surroundings): Typed {
  // Inside an aggregate, a name is a column even where an alias has the same one.
  const { scope } = surroundings;
  const aliases = scope.aliases?.filter((alias) => !scope.columns.some((column) => sameName(column.name, alias.name)));
  const of = (child: Syntax): Typed => translateExpression(child, { ...surroundings, scope: { ...scope, aliases } });
  const extras = kind === "string_agg" ? (["separator", "order_by"] as const) : [];
  const parts = partsOf<Parts>(node[kind], kind, "this", "distinct", "star", ...extras);
  if (parts.star) return typed("INT64", "count(*)");
  const value = of(parts.this);
  const distinct = parts.distinct ? "DISTINCT " : "";
  if (kind !== "string_agg")
    return AGGREGATES[kind](value, (duckdb, sql = value.sql) => `${duckdb}(${distinct}${sql})`, spoken(kind));

  const separator = parts.separator ? coerce(of(parts.separator), "STRING_AGG", "STRING").sql : "','";
  const order = parts.order_by?.length
    ? ` ORDER BY ${parts.order_by.map((each) => sortKey(of(each.this), each)).join()}`
    : "";
  return typed("STRING", `string_agg(${distinct}${coerce(value, "STRING_AGG", "STRING").sql}, ${separator}${order})`);
}
