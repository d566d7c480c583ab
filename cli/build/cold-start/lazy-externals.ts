// Importing one of Node's own modules loads it and reads all its lazy exports, and those of `http` load a whole `fetch`
// client. Importing the Functions Framework has it parsed a second time, for the names of its exports.
import type { Plugin } from "esbuild";

const EXTERNAL = /^(node:(crypto|fs|https?|util|v8|zlib)|fs|@google-cloud\/functions-framework)$/;
/** Like weirflow, these read exports only by name. */
const FETCH_CLIENT = /[\\/]node_modules[\\/](node-fetch|fetch-blob)[\\/]/;

/** Has them required when an export is first read, by weirflow's code in `dist` and by the HTTP client of Google's. */
export const lazyExternals = (dist: string): Plugin => ({
  name: "lazy-externals",
  setup(bundler) {
    bundler.onResolve({ filter: EXTERNAL }, ({ path, kind, importer }) =>
      kind === "import-statement" && (importer.startsWith(dist) || FETCH_CLIENT.test(importer))
        ? { path, namespace: "lazy-external" }
        : undefined,
    );
    // The bundler copies a module's own properties, but keeps its prototype without looking into it.
    bundler.onLoad({ filter: /./, namespace: "lazy-external" }, ({ path }) => ({
      contents: `let loaded; module.exports = Object.create(new Proxy({}, { get: (_, name) => (loaded ??= require("${path}"))[name] }));`,
    }));
  },
});
