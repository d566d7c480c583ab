// Google's clients require all their parts as they load: servers, admin clients, other transports, every way to sign in.
import { readFile } from "node:fs/promises";
import { type Expression, parse, type Token, tokTypes } from "acorn";
import type { Plugin } from "esbuild";

/** TypeScript's CommonJS output, in which a module that is loaded for its effects is never given a name. */
const CLIENT_MODULE =
  /[\\/](@google-cloud[\\/](bigquery|common|firestore|storage)|@grpc[\\/]grpc-js|google-gax|google-auth-library|gaxios)[\\/]build[\\/](cjs[\\/])?src[\\/].*\.js$/;

export const lateRequires: Plugin = {
  name: "late-requires",
  setup(bundler) {
    bundler.onLoad({ filter: CLIENT_MODULE, namespace: "file" }, async ({ path }) => ({
      contents: requiringLate(await readFile(path, "utf8")),
    }));
  },
};

/**
 * Makes a module require each of its imports when it first reads from it. An import is left alone unless every mention
 * of its name is followed by a dot, so that the name is never passed on, assigned, or declared again.
 */
export function requiringLate(code: string): string {
  const tokens: Token[] = [];
  const { body } = parse(code, { ecmaVersion: "latest", onToken: tokens });
  const mentions = new Map<string, number[]>();
  tokens.forEach(({ type, start, end }, i) => {
    if (type !== tokTypes.name || tokens[i - 1]?.type === tokTypes.dot || tokens[i - 1]?.type === tokTypes.questionDot)
      return;
    const name = code.slice(start, end);
    if (!mentions.has(name)) mentions.set(name, []);
    mentions.get(name)!.push(i);
  });

  const late = new Set<string>();
  const insertions: [position: number, text: string][] = [];
  for (const statement of body) {
    if (statement.type !== "VariableDeclaration") continue;
    for (const { id, init } of statement.declarations) {
      if (id.type !== "Identifier" || !init || !isImport(init, late)) continue;
      const reads = mentions.get(id.name)!.filter((i) => tokens[i].start !== id.start);
      if (reads.length === 0 || reads.some((i) => tokens[i + 1].type !== tokTypes.dot)) continue;
      late.add(id.name);
      insertions.push([init.start, "{ get $() { return this.loaded ??= "], [init.end, " } }"]);
      for (const i of reads) insertions.push([tokens[i].end, ".$"]);
    }
  }
  insertions.sort(([a], [b]) => a - b);
  const pieces = insertions.map(([position, text], i) => code.slice(insertions[i - 1]?.[0] ?? 0, position) + text);
  return pieces.join("") + code.slice(insertions.at(-1)?.[0] ?? 0);
}

/** `require("x")`, bare or in one of TypeScript's helpers, or an alias for something inside an import that is `late`. */
function isImport(node: Expression, late: Set<string>): boolean {
  if (node.type === "MemberExpression" && !node.computed) {
    const { object } = node;
    return object.type === "Identifier"
      ? late.has(object.name)
      : object.type === "MemberExpression" && isImport(object, late);
  }
  if (node.type !== "CallExpression" || node.callee.type !== "Identifier") return false;
  const [argument] = node.arguments;
  if (node.callee.name === "require") return argument.type === "Literal";
  return (
    /^__import(Star|Default)$/.test(node.callee.name) && argument.type === "CallExpression" && isImport(argument, late)
  );
}
