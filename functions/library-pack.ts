// The code of weirflow and of Google's clients lies beside a deployed bundle in one pack, and each module is read when
// it is required. This file is compiled and deployed by itself.
import { existsSync, openSync, readFileSync, readSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { bytecodeOf, compile, execute, type ModuleCode } from "./bytecode.ts";

type Pack = Map<string, () => ModuleCode>;

export const SOURCE_PACK = "libraries";
/** Bytecode is of use only to the Node that made it, and Google may update Node under a deployed function. */
const BYTECODE_PACK = `bytecode-${process.version}`;

/** The contents of a pack's two files, by name. The index comes last. */
export function packFiles(pack: string, modules: Map<string, ModuleCode>): [string, Buffer][] {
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

let packs: { sources: Pack; bytecode: Pack } | undefined;

/** Runs one module of the pack. */
export function run(key: string, module: { exports: unknown }, require: (id: string) => unknown): void {
  packs ??= { sources: openPack(SOURCE_PACK), bytecode: openPack(BYTECODE_PACK) };
  const script = compile(packs.sources.get(key)!(), packs.bytecode.get(key)?.().bytes);
  execute(script, module, require, import.meta.filename);
}

const chunks = new Map<string, { exports: unknown }>();

/** The exports of one of weirflow's chunks. */
export function load(chunk: string): unknown {
  if (!chunks.has(chunk)) {
    const [module, require] = [{ exports: {} }, createRequire(import.meta.filename)];
    run(chunk, module, (id) => (packs!.sources.has(id) ? load(id) : require(id)));
    chunks.set(chunk, module);
  }
  return chunks.get(chunk)!.exports;
}

/** Cloud Build calls this as it makes a function's image, with the Node that the function will run on. */
export async function precompile(): Promise<void> {
  const { setFlagsFromString } = await import("node:v8");
  const pack = openPack(SOURCE_PACK);
  const sources = [...pack.values()].map((read) => read());
  const bytecode = bytecodeOf(sources, setFlagsFromString);
  const modules = new Map([...pack.keys()].map((key, i) => [key, { name: sources[i].name, bytes: bytecode[i] }]));
  for (const [name, bytes] of packFiles(BYTECODE_PACK, modules)) writeFileSync(join(import.meta.dirname, name), bytes);
}
