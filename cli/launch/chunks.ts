// Every thread of a command loads the same code, and bytecode saves each from compiling it.
import fs from "node:fs";
import Module, { createRequire } from "node:module";
import { basename, dirname, join, normalize } from "node:path";
import { cachedDataVersionTag, setFlagsFromString } from "node:v8";
import { crc32 } from "node:zlib";
import { bytecodeOf, compile, execute, type ModuleCode } from "../../functions/bytecode.ts";

const SOURCES = join(import.meta.dirname, "../commonjs");
const BYTECODE = join(import.meta.dirname, "../bytecode", String(cachedDataVersionTag()));

const sourceAt = (path: string): ModuleCode => ({ name: path, bytes: fs.readFileSync(path) });

/** Bytecode is named after its source, since V8 itself checks only that the length is the same. */
const bytecodeName = ({ name, bytes }: ModuleCode): string => `${basename(name)}-${crc32(bytes)}`;

/** Keeps bytecode for this Node beside the package's code, once. Where that cannot be written, the source is used. */
export function precompileChunks(): void {
  if (fs.existsSync(BYTECODE)) return;
  const unfinished = `${BYTECODE}.${process.pid}`;
  try {
    fs.mkdirSync(unfinished, { recursive: true });
    const names = fs.readdirSync(SOURCES, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".js"));
    const sources = names.map((name) => sourceAt(join(SOURCES, name)));
    for (const [i, bytecode] of bytecodeOf(sources, setFlagsFromString).entries())
      fs.writeFileSync(join(unfinished, bytecodeName(sources[i])), bytecode);
    fs.renameSync(unfinished, BYTECODE);
  } catch {
    if (fs.existsSync(unfinished)) fs.rmSync(unfinished, { recursive: true });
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
  const source = sourceAt(path);
  const bytecode = join(BYTECODE, bytecodeName(source));
  const script = compile(source, fs.existsSync(bytecode) ? fs.readFileSync(bytecode) : undefined);
  const module = Object.assign(new Module(path), { filename: path });
  const folder = dirname(name);
  const requireNearby = (id: string): unknown =>
    id.startsWith(".") && id.endsWith(".js") ? requireChunk(`${folder}/${id}`) : require(id);
  execute(script, module, requireNearby, path);
  return (require.cache[path] = Object.assign(module, { loaded: true }));
}
