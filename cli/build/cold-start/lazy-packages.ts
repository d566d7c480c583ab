import { dirname } from "node:path";
import type { Plugin } from "esbuild";

/**
 * esbuild gives a CommonJS package in a chunk of its own nothing but a default export. A chunk that is a thenable
 * makes `await import()` give the package's whole namespace, as Node would.
 */
export const lazyPackages: Plugin = {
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
