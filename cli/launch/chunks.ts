// Every thread of a command loads the same code, and bytecode saves each from compiling it.
import fs from "node:fs";
import Module, { createRequire } from "node:module";
import { dirname, join, normalize } from "node:path";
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

/** By each name that a chunk has been required as. Every chunk requires most of those before it. */
const exportsByName = new Map<string, unknown>();

/** As `require` for a chunk, whose cache it fills, so that a pipeline's imports find the code that is running. */
export function requireChunk(name: string): unknown {
  if (!exportsByName.has(name)) exportsByName.set(name, load(normalize(name)).exports);
  return exportsByName.get(name);
}

function load(name: string): Module {
  const path = join(SOURCES, name);
  const require = createRequire(path);
  const known = require.cache[path];
  if (known) return known;
  const bytecode = join(BYTECODE, name);
  const script = compile(sourceAt(path), fs.existsSync(bytecode) ? fs.readFileSync(bytecode) : undefined);
  const module = Object.assign(new Module(path), { filename: path });
  const folder = dirname(name);
  const requireNearby = (id: string): unknown =>
    id.startsWith(".") && id.endsWith(".js") ? requireChunk(`${folder}/${id}`) : require(id);
  const run = script.runInThisContext() as (...names: unknown[]) => void;
  run(module.exports, requireNearby, module, path, dirname(path));
  return (require.cache[path] = Object.assign(module, { loaded: true }));
}
