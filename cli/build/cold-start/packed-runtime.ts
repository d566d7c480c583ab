// Only CommonJS can run from the pack. So weirflow and its clients are bundled apart from the pipeline's own
// code, which stays an ES module.
import { parse } from "node:path";
import { build, type BuildOptions, transform } from "esbuild";
import type { ModuleCode } from "../../../functions/bytecode.ts";
import { portableFiles } from "../portable-files.ts";
import { coldStartPlugins } from "./index.ts";
import { RUNNER } from "./packed-libraries.ts";

const ENTRY = `
  export * as weirflow from "./esm/core/index.js";
  export * as functions from "./esm/functions/entry.js";`;

/** A CommonJS module that stands for one part of the packed runtime. */
export function runtimePart(part: "weirflow" | "functions"): string {
  return `module.exports = require("${RUNNER}").load("./stdin.js").${part};`;
}

/** weirflow's chunks, by the names that they require one another under, and the modules of the clients that they use. */
export async function packedRuntime(options: BuildOptions, dist: string): Promise<Map<string, ModuleCode>> {
  const modules = new Map<string, ModuleCode>();
  // From here, the path of every library passes through node_modules, which is how it is known for one.
  const { root } = parse(dist);
  const result = await build({
    ...options,
    stdin: { contents: ENTRY, resolveDir: dist },
    absWorkingDir: root,
    outdir: root,
    write: false,
    metafile: true,
    plugins: coldStartPlugins(modules, dist),
  });
  for (const [name, chunk] of portableFiles(result, root)) {
    const { code } = await transform(chunk, {
      format: "cjs",
      supported: { "dynamic-import": false },
      banner: '"use strict";',
      minifyWhitespace: true,
    });
    modules.set(`./${name}`, { name: `node_modules/weirflow/${name}`, bytes: Buffer.from(code) });
  }
  return modules;
}
