import { fixed, type Rule, uniform } from "./rules.ts";
import { invalidQuery, unsupported } from "./syntax.ts";
import { TIME_FUNCTIONS } from "./time-functions.ts";
import { coerce, failure, NUMBERS, quoteText, type Typed, typed, unify } from "./types.ts";

const guarded = (condition: string, message: string, sql: string): string =>
  `CASE WHEN ${condition} THEN ${failure(message)} ELSE ${sql} END`;
const anyNull = (args: string[]): string => args.map((arg) => `${arg} IS NULL`).join(" OR ");
/** DuckDB gives infinity or NaN where GoogleSQL fails. */
const overflows = (result: string, args: string[]): string =>
  [`NOT isfinite(${result})`, ...args.map((arg) => `isfinite(${arg})`)].join(" AND ");
const finite = (result: string, args: string[]): string =>
  guarded(overflows(result, args), "Floating point error", result);

const arithmetic = (operator: string): Rule =>
  uniform(2, NUMBERS, ([a, b], type) =>
    type === "FLOAT64" ? finite(`(${a} ${operator} ${b})`, [a, b]) : `${a} ${operator} ${b}`,
  );

/** DuckDB divides decimals as doubles, which would lose NUMERIC's digits. */
function division(sql: (a: string, b: string) => string): Rule {
  return (args, name) => {
    if (unify(args, name)[0].type === "NUMERIC") throw unsupported(`${name} on NUMERIC`);
    return fixed("FLOAT64", ["FLOAT64", "FLOAT64"], sql)(args, name);
  };
}

/** In GoogleSQL a NaN is unequal to everything, itself too. In DuckDB it is the greatest number. */
function comparison(operator: string): Rule {
  return (args, name) => {
    const [a, b] = unify(args, name);
    const compared = `${a.sql} ${operator} ${b.sql}`;
    if (a.type !== "FLOAT64") return typed("BOOL", compared);
    const nan = `isnan(${a.sql}) OR isnan(${b.sql})`;
    return typed(
      "BOOL",
      `CASE WHEN ${anyNull([a.sql, b.sql])} THEN NULL WHEN ${nan} THEN ${operator === "<>"} ELSE ${compared} END`,
    );
  };
}

const extreme = (duckdb: string): Rule =>
  uniform(undefined, undefined, (args, type) => {
    const nan = type === "FLOAT64" ? `WHEN ${args.map((arg) => `isnan(${arg})`).join(" OR ")} THEN 'NaN'::DOUBLE` : "";
    return `CASE WHEN ${anyNull(args)} THEN NULL ${nan} ELSE ${duckdb}(${args.join()}) END`;
  });

const rounding =
  (duckdb: string): Rule =>
  (args, name) => {
    const type = args[0]?.type === "NUMERIC" ? "NUMERIC" : "FLOAT64";
    const types = duckdb === "round" ? [type, "INT64?"] : [type];
    return fixed(type, types, (x, digits) => `${duckdb}(${x}${digits ? `, ${digits}::INTEGER` : ""})`)(args, name);
  };

const WHITESPACE = quoteText(
  "\t\n\v\f\r \u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000",
);
const trimming = (duckdb: string): Rule =>
  fixed("STRING", ["STRING", "STRING?"], (text, characters = WHITESPACE) => `${duckdb}(${text}, ${characters})`);
const ofTexts = (result: string, duckdb: string, count: number): Rule =>
  fixed(result, Array<string>(count).fill("STRING"), (...args) => `${duckdb}(${args.join()})`);

/** These letters change in length or by position with their case, and DuckDB maps each to one letter. */
const SPECIAL_CASING = "[İΣŉǰΐΰև\\x{1E96}-\\x{1E9A}\\x{1F50}-\\x{1FFC}\\x{FB00}-\\x{FB17}]";
const casing =
  (sql: (text: string) => string): Rule =>
  (args, name) =>
    fixed("STRING", ["STRING"], (text) =>
      guarded(
        `regexp_matches(${text}, '${SPECIAL_CASING}')`,
        unsupported(`${name} on letters with special casing`).message,
        sql(text),
      ),
    )(args, name);

const concat: Rule = (args, name) => typed("STRING", args.map((arg) => coerce(arg, name, "STRING").sql).join(" || "));

/** Every scalar function and operator that is known to match, by its GoogleSQL name. */
const SCALARS: Record<string, Rule> = {
  "+": arithmetic("+"),
  "-": arithmetic("-"),
  "*": arithmetic("*"),
  "/": division((a, b) =>
    guarded(`${b} = 0 AND ${a} IS NOT NULL`, "Division by zero", finite(`(${a} / ${b})`, [a, b])),
  ),
  SAFE_DIVIDE: division(
    (a, b) => `CASE WHEN ${b} = 0 OR ${overflows(`(${a} / ${b})`, [a, b])} THEN NULL ELSE ${a} / ${b} END`,
  ),
  DIV: uniform(2, ["INT64"], ([a, b]) => guarded(`${b} = 0 AND ${a} IS NOT NULL`, "Division by zero", `${a} // ${b}`)),
  MOD: uniform(2, ["INT64"], ([a, b]) => guarded(`${b} = 0 AND ${a} IS NOT NULL`, "Division by zero", `${a} % ${b}`)),
  NEGATION: uniform(1, NUMBERS, ([x]) => `-${x}`),
  ABS: uniform(1, NUMBERS, ([x]) => `abs(${x})`),
  ROUND: rounding("round"),
  FLOOR: rounding("floor"),
  CEIL: rounding("ceil"),
  SQRT: fixed("FLOAT64", ["FLOAT64"], (x) => `sqrt(${x})`),
  LN: fixed("FLOAT64", ["FLOAT64"], (x) => `ln(${x})`),
  EXP: fixed("FLOAT64", ["FLOAT64"], (x) => finite(`exp(${x})`, [x])),
  POW: fixed("FLOAT64", ["FLOAT64", "FLOAT64"], (x, y) => finite(`pow(${x}, ${y})`, [x, y])),
  IS_NAN: fixed("BOOL", ["FLOAT64"], (x) => `isnan(${x})`),
  GREATEST: extreme("greatest"),
  LEAST: extreme("least"),

  ...Object.fromEntries(["=", "<>", "<", "<=", ">", ">="].map((operator) => [operator, comparison(operator)])),
  "IS DISTINCT FROM": (args, name) =>
    typed(
      "BOOL",
      unify(args, name)
        .map(({ sql }) => sql)
        .join(" IS DISTINCT FROM "),
    ),
  AND: uniform(undefined, ["BOOL"], (args) => args.join(" AND ")),
  OR: uniform(undefined, ["BOOL"], (args) => args.join(" OR ")),
  NOT: uniform(1, ["BOOL"], ([x]) => `NOT ${x}`),
  COALESCE: uniform(undefined, undefined, (args) => `coalesce(${args.join()})`),
  IF: ([condition, ...branches], name) =>
    uniform(
      2,
      undefined,
      ([a, b]) => `CASE WHEN ${coerce(condition, name, "BOOL").sql} THEN ${a} ELSE ${b} END`,
    )(branches, name),
  NULLIF: (args, name) =>
    uniform(2, undefined, ([a]) => `CASE WHEN ${callScalar("=", args).sql} THEN NULL ELSE ${a} END`)(args, name),

  CONCAT: concat,
  LIKE: fixed("BOOL", ["STRING", "STRING"], (text, pattern) => `${text} LIKE ${pattern} ESCAPE '\\'`),
  LENGTH: ofTexts("INT64", "length", 1),
  LOWER: casing((text) => `lower(${text})`),
  UPPER: casing((text) => `upper(replace(${text}, 'ß', 'ss'))`),
  TRIM: trimming("trim"),
  LTRIM: trimming("ltrim"),
  RTRIM: trimming("rtrim"),
  REPLACE: ofTexts("STRING", "replace", 3),
  STARTS_WITH: ofTexts("BOOL", "starts_with", 2),
  ENDS_WITH: ofTexts("BOOL", "ends_with", 2),
  STRPOS: ofTexts("INT64", "strpos", 2),
  REGEXP_CONTAINS: ofTexts("BOOL", "regexp_matches", 2),
  SUBSTR: fixed("STRING", ["STRING", "INT64", "INT64?"], (text, position, length = `length(${text})`) => {
    const start = `CASE WHEN ${position} = 0 OR ${position} < -length(${text}) THEN 1 ELSE ${position} END`;
    return guarded(`${length} < 0`, "SUBSTR's length is negative", `substring(${text}, ${start}, ${length})`);
  }),

  ...TIME_FUNCTIONS,
};

/** On NUMERIC these give a NUMERIC, with more digits than a double has. */
const NOT_ON_NUMERIC = ["SQRT", "LN", "EXP", "POW"];

export function isScalar(name: string): boolean {
  return Object.hasOwn(SCALARS, name);
}

export function callScalar(name: string, args: Typed[]): Typed {
  if (!isScalar(name)) throw unsupported(name);
  if (NOT_ON_NUMERIC.includes(name) && args.some(({ type }) => type === "NUMERIC"))
    throw unsupported(`${name} on NUMERIC`);
  if (args.length === 0 && !name.startsWith("CURRENT_")) throw invalidQuery(`${name} needs arguments.`);
  return SCALARS[name](args, name);
}
