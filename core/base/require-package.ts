import { createRequire } from "node:module";

/**
 * Loads a package that only a local run uses, when it is needed. For `import()`, Node 20 first scans CommonJS for its
 * exports, with a scanner that costs more CPU time to warm up than a small run takes.
 */
export const requirePackage: <Exports>(name: string) => Exports = (name) =>
  createRequire(import.meta.url)(name) as never;
