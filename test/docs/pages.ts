import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/command.ts";

const markdownIn = (folder: string): string[] =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name));

export const pages = [...markdownIn("."), ...markdownIn("docs"), ...markdownIn("examples")].map((path) => ({
  path,
  text: readFileSync(join(ROOT, path), "utf8"),
}));

/** Every `ts` block, with the line on which its code starts. */
export const blocks = pages.flatMap(({ path, text }) =>
  [...text.matchAll(/^ *```ts\n([^]*?)^ *```$/gm)].map(({ 1: code, index }) => {
    const line = text.slice(0, index).split("\n").length + 1;
    return { path, line, code, place: `${path}:${line}` };
  }),
);
