// The code of Google's clients lies beside a deployed bundle in one pack, and each module is read when it is required.
// This file is deployed by itself, so it imports nothing of weirflow's.
import { existsSync, openSync, readFileSync, readSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Script } from "node:vm";

export interface PackedModule {
  /** What stack traces call it. */
  name: string;
  bytes: Buffer;
}

type Pack = Map<string, () => PackedModule>;

export const SOURCE_PACK = "libraries";
/** Bytecode is of use only to the Node that made it, and Google may update Node under a deployed function. */
const BYTECODE_PACK = `bytecode-${process.version}`;

/** The contents of a pack's two files, by name. The index comes last. */
export function packFiles(pack: string, modules: Map<string, PackedModule>): [string, Buffer][] {
  const sorted = [...modules].sort(([a], [b]) => (a < b ? -1 : 1));
  let end = 0;
  const index = sorted.map(([key, { name, bytes }]) => [key, name, (end += bytes.length) - bytes.length, bytes.length]);
  return [
    [`${pack}.pack`, Buffer.concat(sorted.map(([, { bytes }]) => bytes))],
    [`${pack}.json`, Buffer.from(JSON.stringify(index))],
  ];
}

function openPack(pack: string): Pack {
  const path = join(import.meta.dirname, pack);
  if (!existsSync(`${path}.json`)) return new Map();
  const index = JSON.parse(readFileSync(`${path}.json`, "utf8")) as [string, string, number, number][];
  const file = openSync(`${path}.pack`, "r");
  return new Map(
    index.map(([key, name, position, length]) => [
      key,
      () => {
        const bytes = Buffer.allocUnsafe(length);
        readSync(file, bytes, { position });
        return { name, bytes };
      },
    ]),
  );
}

/** V8 takes `bytecode` only if it was made with the flags that are now in force. If not, it compiles the source. */
export function compile({ name, bytes }: PackedModule, bytecode?: Buffer): Script {
  const code = `(function (exports, require, module, __filename, __dirname) {${bytes.toString()}\n})`;
  return new Script(code, { filename: name, cachedData: bytecode });
}

let packs: { sources: Pack; bytecode: Pack } | undefined;

/** Runs one module as Node would run its file. */
export function run(key: string, module: { exports: unknown }, require: (id: string) => unknown): void {
  packs ??= { sources: openPack(SOURCE_PACK), bytecode: openPack(BYTECODE_PACK) };
  const script = compile(packs.sources.get(key)!(), packs.bytecode.get(key)?.().bytes);
  const body = script.runInThisContext() as (...names: unknown[]) => void;
  body.call(module.exports, module.exports, require, module, import.meta.filename, import.meta.dirname);
}

/** Cloud Build calls this as it makes a function's image, with the Node that the function will run on. */
export async function precompile(): Promise<void> {
  const { setFlagsFromString } = await import("node:v8");
  // By default, V8 compiles a function only when it is first called.
  setFlagsFromString("--no-lazy");
  const scripts = [...openPack(SOURCE_PACK)].map(([key, read]) => {
    const source = read();
    return [key, source.name, compile(source)] as const;
  });
  setFlagsFromString("--lazy");
  const modules = new Map(scripts.map(([key, name, script]) => [key, { name, bytes: script.createCachedData() }]));
  for (const [name, bytes] of packFiles(BYTECODE_PACK, modules)) writeFileSync(join(import.meta.dirname, name), bytes);
}
