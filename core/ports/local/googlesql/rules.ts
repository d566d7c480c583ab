import { unsupported } from "./syntax.ts";
import { coerce, type Typed, typed, unify } from "./types.ts";

/** Checks the arguments of one function, and gives its result. */
export type Rule = (args: Typed[], name: string) => Typed;

/** A function with one signature. Trailing types that end in `?` may be left out. */
export function fixed(result: string, types: string[], sql: (...args: string[]) => string): Rule {
  return (args, name) => {
    if (args.length > types.length || args.length < types.filter((type) => !type.endsWith("?")).length) {
      throw unsupported(`${name} with ${args.length} arguments`);
    }
    return typed(result, sql(...args.map((arg, i) => coerce(arg, name, ...types[i].replace("?", "").split("|")).sql)));
  };
}

/** A function whose arguments and result share a type, one of `types` if any are given. */
export function uniform(
  count: number | undefined,
  types: string[] | undefined,
  sql: (args: string[], type: string) => string,
): Rule {
  return (args, name) => {
    if (args.length !== (count ?? Math.max(args.length, 1))) throw unsupported(`${name} with ${args.length} arguments`);
    const unified = unify(args, name).map((arg) => (types ? coerce(arg, name, ...types) : arg));
    return typed(
      unified[0].type,
      sql(
        unified.map((arg) => arg.sql),
        unified[0].type,
      ),
    );
  };
}
