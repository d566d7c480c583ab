import { createHash } from "node:crypto";
import { dirname } from "node:path";
import { build, type Plugin } from "esbuild";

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

/** Puts each of them in a file of its own, which is added to `files`, and is not even parsed until an export is read. */
export const deferredLibraries = (files: Map<string, string>): Plugin => ({
  name: "deferred-libraries",
  setup(bundler) {
    for (const deferred of DEFERRED) {
      bundler.onResolve({ filter: deferred.path }, async ({ path, kind, resolveDir, importer }) => {
        if (kind !== "require-call" || !deferred.importer.test(importer)) return undefined;
        const { path: file, errors } = await bundler.resolve(path, { kind, resolveDir });
        return { path: file, errors, namespace: "lazy-library" };
      });
    }
    bundler.onLoad({ filter: /./, namespace: "lazy-library" }, async ({ path }) => {
      const { legalComments, platform, target, logLevel } = bundler.initialOptions;
      const { outputFiles } = await build({
        ...{ legalComments, platform, target, logLevel },
        minify: true,
        keepNames: true,
        entryPoints: [path],
        absWorkingDir: dirname(path),
        bundle: true,
        format: "cjs",
        write: false,
      });
      const [{ text }] = outputFiles;
      const name = `library-${createHash("sha256").update(text).digest("hex").slice(0, 8)}.cjs`;
      files.set(name, text);
      return {
        contents: `module.exports = new Proxy({ __esModule: true }, { get: (own, name) => own[name] ?? require("./${name}")[name] });`,
      };
    });
    bundler.onResolve({ filter: /./, namespace: "lazy-library" }, () => ({ external: true }));
  },
});
