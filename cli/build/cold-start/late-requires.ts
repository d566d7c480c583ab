// Google's clients require all their parts as they load: servers, admin clients, other transports, every way to sign in.
import { type AssignmentExpression, type Expression, parse, type Program, type Token, tokTypes } from "acorn";
import { getOrCreate } from "../../../core/base/values.ts";
import type { Rewrite } from "./packed-libraries.ts";

/** TypeScript's CommonJS output, in which a module that is loaded for its effects is never given a name. */
const CLIENT_MODULE =
  /[\\/](@google-cloud[\\/](bigquery|common|firestore|storage)|@grpc[\\/]grpc-js|google-gax|google-auth-library|gaxios)[\\/]build[\\/](cjs[\\/])?src[\\/].*\.js$/;

/** How Firestore's client makes a class its main export, which reads every other export. */
const COPY_OF_EXPORTS = "module.exports = Object.assign(module.exports, existingExports);";

/** Gives `object` a property that turns into a plain one when it is first read or written. */
const EXPORT_LATE = `
  function __exportLate(object, name, load) {
    const open = { enumerable: true, configurable: true };
    const set = (value) => (Object.defineProperty(object, name, { ...open, writable: true, value }), value);
    Object.defineProperty(object, name, { ...open, get: () => set(load()), set });
  }`;

type Edit = [start: number, end: number, text: string];

export const lateRequires: Rewrite = (code, path) => (CLIENT_MODULE.test(path) ? requiringLate(code) : undefined);

/**
 * Makes a module require each of its imports when it first reads from it, or when an export that is made of it is first
 * read. An import is left alone unless every other mention of its name is followed by a dot, so that the name is never
 * passed on, assigned, or declared again.
 */
export function requiringLate(code: string): string {
  const tokens: Token[] = [];
  const { body } = parse(code, { ecmaVersion: "latest", onToken: tokens });
  const mentions = mentionsIn(code, tokens);
  const assignments = exportsIn(body);
  const isExported = ({ start, end }: Token): boolean =>
    assignments.some(({ right }) => right.start === start && right.end === end);

  const late = new Set<string>();
  const edits: Edit[] = [];
  for (const statement of body) {
    if (statement.type !== "VariableDeclaration") continue;
    for (const { id, init } of statement.declarations) {
      if (id.type !== "Identifier" || !init || !isImport(init, late)) continue;
      const reads = mentions.get(id.name)!.filter((i) => tokens[i].start !== id.start);
      if (reads.length === 0 || reads.some((i) => tokens[i + 1].type !== tokTypes.dot && !isExported(tokens[i])))
        continue;
      late.add(id.name);
      edits.push([init.start, init.start, "{ get $() { return this.loaded ??= "], [init.end, init.end, " } }"]);
      for (const i of reads) edits.push([tokens[i].end, tokens[i].end, ".$"]);
    }
  }
  for (const { left, right } of assignments.filter((each) => isImport(each.right, late))) {
    const name = code.slice(left.start + "exports.".length, left.end);
    edits.push([left.start, right.start, `__exportLate(exports, "${name}", () => `], [right.end, right.end, ")"]);
  }
  const edited = applied(edits, code).replace(
    COPY_OF_EXPORTS,
    "for (const name of Object.keys(existingExports)) __exportLate(module.exports, name, () => existingExports[name]);",
  );
  return edited.includes("__exportLate") ? edited + EXPORT_LATE : edited;
}

/** The places in `tokens` of each name, but for where it names a property after a dot. */
function mentionsIn(code: string, tokens: Token[]): Map<string, number[]> {
  const mentions = new Map<string, number[]>();
  tokens.forEach(({ type, start, end }, i) => {
    if (type !== tokTypes.name || tokens[i - 1]?.type === tokTypes.dot || tokens[i - 1]?.type === tokTypes.questionDot)
      return;
    getOrCreate(mentions, code.slice(start, end), () => []).push(i);
  });
  return mentions;
}

/** The statements of the form `exports.name = value`. */
function exportsIn(body: Program["body"]): AssignmentExpression[] {
  return body.flatMap((statement) => {
    if (statement.type !== "ExpressionStatement" || statement.expression.type !== "AssignmentExpression") return [];
    const { left, operator } = statement.expression;
    const object = operator === "=" && left.type === "MemberExpression" && !left.computed ? left.object : undefined;
    return object?.type === "Identifier" && object.name === "exports" ? [statement.expression] : [];
  });
}

/** `require("x")`, bare or in one of TypeScript's helpers, or an import that is `late`, or something inside one. */
function isImport(node: Expression, late: Set<string>): boolean {
  if (node.type === "Identifier") return late.has(node.name);
  if (node.type === "MemberExpression") {
    const { object, computed } = node;
    return !computed && (object.type === "Identifier" || object.type === "MemberExpression") && isImport(object, late);
  }
  if (node.type !== "CallExpression" || node.callee.type !== "Identifier") return false;
  const [argument] = node.arguments;
  if (node.callee.name === "require") return argument.type === "Literal";
  return (
    /^__import(Star|Default)$/.test(node.callee.name) && argument.type === "CallExpression" && isImport(argument, late)
  );
}

function applied(edits: Edit[], code: string): string {
  const sorted = edits.toSorted(([a], [b]) => a - b);
  const pieces = sorted.map(([start, , text], i) => code.slice(sorted[i - 1]?.[1] ?? 0, start) + text);
  return pieces.join("") + code.slice(sorted.at(-1)?.[1] ?? 0);
}
