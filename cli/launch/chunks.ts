// Every thread of a command loads the same code, and bytecode saves each from compiling it.
import fs from "node:fs";
import Module, { createRequire } from "node:module";
import { dirname, join, relative } from "node:path";
import { cachedDataVersionTag, setFlagsFromString } from "node:v8";
import { bytecodeOf, compile } from "../../functions/bytecode.ts";

/** A digest of the chunks, which the build fills in. V8 itself checks only the length of a source. */
declare const CHUNKS_DIGEST: string;

const SOURCES = join(import.meta.dirname, "../commonjs");
const BYTECODE = join(import.meta.dirname, "../bytecode", `${CHUNKS_DIGEST}-${cachedDataVersionTag()}`);

const sourceAt = (path: string) => ({ name: path, bytes: fs.readFileSync(path) });

/** Keeps bytecode for this Node beside the package's code, once. Where that cannot be written, the source is used. */
export function precompileChunks(): void {
  if (fs.existsSync(BYTECODE)) return;
  let unfinished: string | undefined;
  try {
    fs.mkdirSync(dirname(BYTECODE), { recursive: true });
    fs.mkdirSync((unfinished = `${BYTECODE}.${process.pid}`));
    const names = fs.readdirSync(SOURCES, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".js"));
    const sources = names.map((name) => sourceAt(join(SOURCES, name)));
    for (const [i, bytecode] of bytecodeOf(sources, setFlagsFromString).entries()) {
      fs.mkdirSync(dirname(join(unfinished, names[i])), { recursive: true });
      fs.writeFileSync(join(unfinished, names[i]), bytecode);
    }
    fs.renameSync(unfinished, BYTECODE);
  } catch {
    if (unfinished && fs.existsSync(unfinished)) fs.rmSync(unfinished, { recursive: true });
  }
}

/** As `require` for a chunk, whose cache it fills, so that a pipeline's imports find the code that is running. */
export function requireChunk(name: string): unknown {
  const path = join(SOURCES, name);
  const require = createRequire(path);
  const known = require.cache[path];
  if (known) return known.exports;
  const bytecode = join(BYTECODE, name);
  const script = compile(sourceAt(path), fs.existsSync(bytecode) ? fs.readFileSync(bytecode) : undefined);
  const module = Object.assign(new Module(path), { filename: path });
  const requireNearby = (id: string): unknown =>
    id.startsWith(".") && id.endsWith(".js") ? requireChunk(relative(SOURCES, join(path, "..", id))) : require(id);
  (script.runInThisContext() as (...names: unknown[]) => void)(
    module.exports,
    requireNearby,
    module,
    path,
    dirname(path),
  );
  require.cache[path] = Object.assign(module, { loaded: true });
  return module.exports;
}
