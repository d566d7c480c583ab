import type { Node, ObjectExpression } from "acorn";

/**
 * Node 20 gives every `{ ...row, total }` a hidden class of its own, which makes it ten times slower and slows all that
 * then reads it. An empty spread in front means the same and avoids that. Later versions have no such fault.
 */
export async function withQuickSpreads(code: string): Promise<string> {
  if (!process.version.startsWith("v20.") || !/\{\s*\.\.\./.test(code)) return code;
  const { parse } = await import("acorn");
  const places: number[] = [];
  const visit = (node: unknown): void => {
    if (typeof node !== "object" || node === null) return;
    const { type, properties } = node as ObjectExpression;
    if (type === "ObjectExpression" && properties.length > 1 && properties[0].type === "SpreadElement") {
      places.push((properties[0] as Node).start);
    }
    for (const child of Object.values(node)) visit(child);
  };
  try {
    visit(parse(code, { ecmaVersion: "latest", sourceType: "module" }));
  } catch {
    // Loading it will say what is wrong, in Node's own words.
    return code;
  }
  places.sort((a, b) => a - b);
  return [0, ...places].map((from, i) => code.slice(from, places[i])).join("...null, ");
}
