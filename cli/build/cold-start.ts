// Ways of bundling that put off work until it is needed. None changes what the code does.
import { dirname, join } from "node:path";
import type { Plugin } from "esbuild";

/**
 * esbuild gives a CommonJS package in a chunk of its own nothing but a default export. A chunk that is a thenable
 * makes `await import()` give the package's whole namespace, as Node would.
 */
const lazyPackages: Plugin = {
  name: "lazy-packages",
  setup(bundler) {
    bundler.onResolve({ filter: /^[^./]|\.cjs$/ }, async ({ path, kind, resolveDir }) => {
      if (kind !== "dynamic-import") return undefined;
      const found = await bundler.resolve(path, { kind: "import-statement", resolveDir });
      return found.errors.length > 0 || found.external ? undefined : { path: found.path, namespace: "lazy" };
    });
    bundler.onLoad({ filter: /./, namespace: "lazy" }, ({ path }) => ({
      contents: `import * as all from ${JSON.stringify(path)}; export const then = (give) => give(all);`,
      resolveDir: dirname(path),
    }));
  },
};

/**
 * Google's gRPC clients evaluate over a megabyte of generated message classes as they load, and then encode their calls
 * from JSON descriptors. Each such module has the one export `google`, which is now made on first use.
 */
const lazyMessageClasses: Plugin = {
  name: "lazy-message-classes",
  setup(bundler) {
    const filter = /^\.\.\/protos\/(iam_service|locations|operations|protos)$/;
    bundler.onResolve({ filter }, ({ path, resolveDir, importer }) =>
      /[\\/](google-gax|@google-cloud[\\/](pubsub|bigquery-storage))[\\/]build[\\/]/.test(importer)
        ? { path: join(resolveDir, `${path}.js`), namespace: "lazy-classes" }
        : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "lazy-classes" }, ({ path }) => ({
      contents: `module.exports = { __esModule: true, get google() { return require(${JSON.stringify(path)}).google; } };`,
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

export const COLD_START_PLUGINS = [lazyPackages, lazyMessageClasses, lazyBuiltins];
