import { isAbsolute, relative } from "node:path";
import { fileURLToPath } from "node:url";

const FRAME = /^\s+at (?:async )?(?:.*? \()?(.+?):(\d+):\d+\)?$/gm;

function framesOf(stack = ""): { file: string; line: string }[] {
  return [...stack.matchAll(FRAME)].map(([, file, line]) => ({
    file: file.startsWith("file:") ? fileURLToPath(file) : file,
    line,
  }));
}

let ownFolders: string[] | undefined;

function isUsers(file: string): boolean {
  if (!ownFolders) {
    // Taken from a stack, so that it is spelt as other frames are: in the source, the package or a deployed bundle.
    const root = /^(.*[\\/])(?:dist|core)[\\/]/.exec(framesOf(new Error().stack)[0]?.file ?? "")?.[1];
    ownFolders = root ? ["dist", "core", "functions", "cli", "testing"].map((folder) => root + folder) : [];
  }
  return isAbsolute(file) && !file.includes("node_modules") && !ownFolders.some((folder) => file.startsWith(folder));
}

/** The innermost `file:line` of the user's own code that an error or its cause passed through. */
export function userCodeAt(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  const frame = framesOf(error.stack).find(({ file }) => isUsers(file));
  const deeper = userCodeAt(error.cause);
  if (deeper !== undefined || !frame) return deeper;
  const nearby = relative(process.cwd(), frame.file);
  return `${nearby.startsWith("..") ? frame.file : nearby}:${frame.line}`;
}

/** Gives the `file:line` of the user's code that is running now. Stacks are slow to read, so it waits to be asked. */
export function placeOfCall(): () => string | undefined {
  const here = new Error();
  let found: { place: string | undefined } | undefined;
  return () => (found ??= { place: userCodeAt(here) }).place;
}
