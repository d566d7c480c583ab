import { dirname } from "node:path";
import type { Plugin } from "esbuild";

/**
 * Large modules that Google's clients require as they load, and that none of weirflow's calls reads. Each has no effect
 * but its exports, and the importer reads those only by name.
 */
const DEFERRED = [
  // Generated message classes. Calls are encoded from JSON descriptors.
  {
    path: /^(\.\.\/)+protos\/(iam_service|locations|operations|protos|firestore_v1_proto_api)$/,
    importer: /[\\/](google-gax|@google-cloud[\\/](firestore|pubsub|bigquery-storage))[\\/]build[\\/]/,
  },
  // A stand-in for Node's own URL class, and the parsers of multipart uploads and of error pages.
  { path: /^whatwg-url$/, importer: /[\\/]node-fetch[\\/]lib[\\/]/ },
  { path: /^(fast-xml-parser|html-entities)$/, importer: /[\\/]@google-cloud[\\/](storage|common)[\\/]build[\\/]/ },
];

/** Each of them is required only once one of its exports is read. */
export const deferredLibraries: Plugin = {
  name: "deferred-libraries",
  setup(bundler) {
    for (const deferred of DEFERRED) {
      bundler.onResolve({ filter: deferred.path }, async ({ path, kind, resolveDir, importer }) => {
        if (kind !== "require-call" || !deferred.importer.test(importer)) return undefined;
        const { path: file, errors } = await bundler.resolve(path, { kind, resolveDir });
        return { path: file, errors, namespace: "lazy-library" };
      });
    }
    bundler.onLoad({ filter: /./, namespace: "lazy-library" }, ({ path }) => ({
      contents: `module.exports = new Proxy({ __esModule: true }, { get: (own, name) => own[name] ?? require(${JSON.stringify(path)})[name] });`,
      resolveDir: dirname(path),
    }));
  },
};
