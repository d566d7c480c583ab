// Compiles CommonJS modules ahead of time. It is loaded before weirflow's other code, so it imports none of that.
import { dirname } from "node:path";
import { Script } from "node:vm";

export interface ModuleCode {
  /** What stack traces call it. */
  name: string;
  bytes: Buffer;
}

/** V8 takes `bytecode` only if it was made with the flags that are now in force. If not, it compiles the source. */
export function compile({ name, bytes }: ModuleCode, bytecode?: Buffer): Script {
  const code = `(function (exports, require, module, __filename, __dirname) {${bytes.toString()}\n})`;
  return new Script(code, { filename: name, cachedData: bytecode });
}

/** Runs a compiled module as Node would run the file at `path`. */
export function execute(
  script: Script,
  module: { exports: unknown },
  require: (id: string) => unknown,
  path: string,
): void {
  const body = script.runInThisContext() as (...names: unknown[]) => void;
  body.call(module.exports, module.exports, require, module, path, dirname(path));
}

/** The bytecode of each module. `setFlags` is V8's `setFlagsFromString`, whose module takes a while to load. */
export function bytecodeOf(modules: ModuleCode[], setFlags: (flags: string) => void): Buffer[] {
  // By default, V8 compiles a function only when it is first called.
  setFlags("--no-lazy");
  const scripts = modules.map((module) => compile(module));
  setFlags("--lazy");
  return scripts.map((script) => script.createCachedData());
}
