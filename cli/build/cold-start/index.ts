// Ways of bundling that put off work until it is needed. None changes what the code does.
import { dirname } from "node:path";
import type { Plugin } from "esbuild";
import { deferredLibraries } from "./deferred-libraries.ts";
import { lateRequires } from "./late-requires.ts";
import { serviceDescriptors } from "./service-descriptors.ts";

/**
 * esbuild gives a CommonJS package in a chunk of its own nothing but a default export. A chunk that is a thenable
 * makes `await import()` give the package's whole namespace, as Node would.
 */
const lazyPackages: Plugin = {
  name: "lazy-packages",
  setup(bundler) {
    bundler.onResolve({ filter: /^[^./]|\.cjs$/ }, async ({ path, kind, resolveDir }) => {
      if (kind !== "dynamic-import") return undefined;
      // Cloud Storage's client is also built as an ES module, whose imports cannot be put off.
      const found = await bundler.resolve(path, {
        kind: path === "@google-cloud/storage" ? "require-call" : "import-statement",
        resolveDir,
      });
      return found.errors.length > 0 || found.external ? undefined : { path: found.path, namespace: "lazy" };
    });
    bundler.onLoad({ filter: /./, namespace: "lazy" }, ({ path }) => ({
      contents: `import * as all from ${JSON.stringify(path)}; export const then = (give) => give(all);`,
      resolveDir: dirname(path),
    }));
  },
};

/** Importing one of Node's own modules reads all its lazy exports, and those of `http` load a whole `fetch` client. */
const lazyBuiltins: Plugin = {
  name: "lazy-builtins",
  setup(bundler) {
    bundler.onResolve({ filter: /^(node:)?(crypto|fs|https?|util)$/ }, ({ path, kind }) =>
      kind === "import-statement" ? { path, namespace: "lazy-builtin" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "lazy-builtin" }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)});`,
    }));
  },
};

/** They add to `files` what must lie beside the bundler's own output. */
export function coldStartPlugins(files: Map<string, string>): Plugin[] {
  return [lazyPackages, deferredLibraries(files), serviceDescriptors, lateRequires, lazyBuiltins];
}
