// A function runs less than half of the modules in Google's clients, and each of those can be compiled ahead.
import { readFile } from "node:fs/promises";
import { basename, join, sep } from "node:path";
import { type Plugin, transform } from "esbuild";
import { digest } from "../../../core/base/hash.ts";
import { compile, type ModuleCode } from "../../../functions/bytecode.ts";
import { packFiles, SOURCE_PACK } from "../../../functions/library-pack.ts";

/** Gives a module's new code, or nothing to leave it as it is. */
export type Rewrite = (code: string, path: string) => string | undefined;

/** Google's clients, and the larger of the packages that they depend on. */
const LIBRARY_MODULE =
  /[\\/]node_modules[\\/](@google-cloud|@grpc|google-[\w-]+|gaxios|gcp-metadata|gtoken|protobufjs|proto3-json-serializer|apache-arrow|bignumber\.js|fast-xml-parser|html-entities|mime|node-fetch|readable-stream|tr46|web-streams-polyfill|whatwg-url)[\\/].*\.(c?js|json)$/;

export const RUNNER = "./libraries.cjs";

/** For Cloud Build. Without bytecode a function only starts later, which is no reason to fail a deploy. */
export const PRECOMPILE_SCRIPT = `node --eval "require('${RUNNER}').precompile()" || true`;

/**
 * Moves the code of each CommonJS module of those libraries to `modules`, the pack from which it is read when it is
 * required. What stays in the bundle is the list of what the module may require in its turn.
 */
export const packedLibraries = (modules: Map<string, ModuleCode>, rewrites: Rewrite[]): Plugin => ({
  name: "packed-libraries",
  setup(bundler) {
    bundler.onLoad({ filter: LIBRARY_MODULE, namespace: "file" }, async ({ path, with: attributes }) => {
      if (attributes.type) return undefined;
      const code = rewrites.reduce((text, rewrite) => rewrite(text, path) ?? text, await readFile(path, "utf8"));
      const text = path.endsWith(".json") ? jsonModule(code) : await minified(code);
      const name = path.replaceAll(sep, "/").replace(/.*\/(?=node_modules\/)/, "");
      const module = { name, bytes: Buffer.from(text) };
      if (!standsAlone(module)) return { contents: code, loader: "default" };
      const key = digest(name + text, 18);
      modules.set(key, module);
      return { contents: standIn(key, text), loader: "js" };
    });
    bundler.onResolve({ filter: /^\.\/libraries\.cjs$/ }, ({ importer, namespace }) =>
      namespace !== "file" || LIBRARY_MODULE.test(importer) ? { external: true } : undefined,
    );
  },
});

/** The pack and the code that reads it, by the names that they have beside the bundle. */
export async function filesOfPack(modules: Map<string, ModuleCode>, dist: string): Promise<[string, string][]> {
  return [
    [basename(RUNNER), await readFile(join(dist, "functions/library-pack.cjs"), "utf8")],
    ...packFiles(SOURCE_PACK, modules).map(([name, bytes]): [string, string] => [name, bytes.toString()]),
  ];
}

/** V8 gets through a string much faster than through the same object as code. */
function jsonModule(json: string): string {
  return `module.exports = JSON.parse(${JSON.stringify(JSON.stringify(JSON.parse(json)))});`;
}

/** Names stay, since code may read them. */
async function minified(code: string): Promise<string> {
  return (await transform(code, { minifyWhitespace: true, minifySyntax: true, legalComments: "eof" })).code;
}

/** An `import` statement does not compile as CommonJS. Only the bundler can follow one, or a path that is computed. */
function standsAlone(module: ModuleCode): boolean {
  try {
    compile(module);
    return !/\bimport\(|\brequire(\.\w|\((?!"[^"\\]+"\)))/.test(module.bytes.toString());
  } catch {
    return false;
  }
}

/** The bundler lets a dependency be missing only if it is required in a `try`, so the stand-in keeps those apart. */
function standIn(key: string, code: string): string {
  const requiring = (text: string): string => {
    const ids = new Set(text.match(/(?<=\brequire\()"[^"\\]+"(?=\))/g));
    return `switch (id) { ${[...ids].map((id) => `case ${id}: return require(${id});`).join("")} }`;
  };
  const [beforeAnyTry, ...rest] = code.split("try{");
  const maybeOptional = `try { ${requiring(rest.join())} } catch (error) { throw error; }`;
  return `require("${RUNNER}").run("${key}", module, (id) => { ${requiring(beforeAnyTry)} ${maybeOptional} return require(id); });`;
}
