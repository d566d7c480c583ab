// Turns the chunks into CommonJS.
import { createRequire, isBuiltin } from "node:module";
import { posix } from "node:path";
import { pathToFileURL } from "node:url";
import { transform } from "esbuild";

/** Code that is loaded from bytecode cannot use `import()` itself. */
export const IMPORTER = { path: "import.cjs", code: "module.exports = (specifier) => import(specifier);\n" };

const IMPORT_OF_NO_CHUNK = /\bimport\((?=\w|"[^.])/g;

/** A package's CommonJS build may behave otherwise than the ES module that the tests and the bundle use. */
function checkRequirable(name) {
  if (isBuiltin(name) || pathToFileURL(createRequire(import.meta.url).resolve(name)).href === import.meta.resolve(name))
    return;
  throw new Error(`"${name}" is another file when it is required. Load it with import(), or compile it in.`);
}

export async function toCommonJs(path, { code, packages }) {
  packages.forEach(checkRequirable);
  const importer = JSON.stringify(`./${posix.relative(posix.dirname(path), IMPORTER.path)}`);
  const converted = await transform(code.replace(IMPORT_OF_NO_CHUNK, `require(${importer})(`), {
    // The name has a package's default export be what Node would give to an `import`.
    sourcefile: "chunk.mjs",
    format: "cjs",
    target: "node20",
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "ownUrl" },
    minifyWhitespace: true,
    lineLimit: 200,
  });
  const url = code.includes("import.meta.url")
    ? 'const ownUrl=require("node:url").pathToFileURL(__filename).href;'
    : "";
  return `"use strict";${url}${converted.code}`;
}

/** An ES module with the exports of a CommonJS one. */
export function facadeOf(path, names) {
  const exported = names.map((name) =>
    name === "default" ? "export default chunk.default;" : `export const ${name} = chunk.${name};`,
  );
  return `import { createRequire } from "node:module";
const chunk = createRequire(import.meta.url)(${JSON.stringify(path)});
${exported.join("\n")}
`;
}
