import { basename, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { type Metafile, type OutputFile, transformSync } from "esbuild";
import { distUrl } from "../host/dist.ts";

const NOT_A_FILE = /^(lazy[a-z-]*|generated):|^<stdin>$/;

/**
 * The bundler's output by name, less all that depends on where things lie on this machine: the chunks' hashes, and the
 * paths in code and in source maps. `folder` is the one that the bundler's paths are relative to.
 */
export function portableFiles(
  { outputFiles, metafile }: { outputFiles: OutputFile[]; metafile: Metafile },
  folder: string,
): [string, string][] {
  const dist = fileURLToPath(distUrl(""));
  const texts = new Map(outputFiles.map(({ path, text }) => [basename(path), text]));
  const modules = [...texts.keys()].filter((name) => name.endsWith(".js"));
  // A number as long as the hash leaves the source maps true.
  const renumber = (text: string): string =>
    text.replace(/chunk-[A-Z0-9]{8}\.js/g, (name) =>
      modules.includes(name) ? `chunk-${String(modules.indexOf(name)).padStart(8, "0")}.js` : name,
    );
  const isWeirflows = (source: string): boolean => !NOT_A_FILE.test(source) && resolve(folder, source).startsWith(dist);
  const isUsers = (source: string): boolean =>
    source in metafile.inputs && !NOT_A_FILE.test(source) && !source.includes("node_modules/") && !isWeirflows(source);
  const portablePath = (source: string): string => {
    if (isWeirflows(source)) return `weirflow/${relative(dist, resolve(folder, source)).replaceAll(sep, "/")}`;
    // A package's own source map may point anywhere.
    return isUsers(source) ? source : (/^.*(node_modules\/.*)$/.exec(source)?.[1] ?? basename(source));
  };

  // Each module's path stands alone on a line, as a comment and as its wrapper's name, so changing it moves no code.
  const withPortablePaths = (code: string): string =>
    code.replace(/(?<=^\/\/ ).+$|(?<=^ {2}(?:async )?").+(?="\(.*\{$)/gm, (path) =>
      path in metafile.inputs ? portablePath(path) : path,
    );

  return modules.flatMap((name): [string, string][] => {
    const [newName, code] = [renumber(name), withPortablePaths(renumber(texts.get(name)!))];
    // Node parses a map as it loads the module that links to it, so only the user's own code has one.
    if (!Object.keys(metafile.outputs[name].inputs).some(isUsers))
      return [[newName, transformSync(code, { minifyWhitespace: true }).code]];
    const map = JSON.parse(texts.get(`${name}.map`)!) as { sources: string[] };
    const sources = map.sources.map((source) => portablePath(decodeURIComponent(source)));
    return [
      [newName, `${code}//# sourceMappingURL=${newName}.map\n`],
      [`${newName}.map`, JSON.stringify({ ...map, sources })],
    ];
  });
}
