import { invalidPipeline, WeirflowError } from "../../base/errors.ts";
import type { Format } from "../../formats/format.ts";
import { known } from "../../model/option-names.ts";
import type { Objects, StoredObject } from "../../ports/objects.ts";
import type { Source } from "../../runtime/source.ts";
import { fileReader, fileSeeds } from "./file-reader.ts";
import { Glob } from "./glob.ts";

/** How many objects one task lists, and so how many tasks one commit creates. */
export const FILES_PER_PAGE = 400;

export interface FileSource<T = unknown> extends Source<T, StoredObject> {
  readonly glob: Glob;
  readonly format: Format<T>;
}

/** One page of the objects that match, and the cursor of the next page. */
export async function listMatches(
  objects: Objects,
  glob: Glob,
  after: string | undefined,
): Promise<{ matches: StoredObject[]; cursor?: string }> {
  const page = await objects.list(glob.prefix, { after, limit: FILES_PER_PAGE, shallow: glob.isShallow });
  return { matches: page.filter(({ uri }) => glob.matches(uri)), cursor: page[FILES_PER_PAGE - 1]?.uri };
}

/** As `listMatches`, but a page is empty only at the end, and a file whose very name is the glob is the only match. */
export async function matchingFiles(
  objects: Objects,
  glob: Glob,
  after: string | undefined,
): ReturnType<typeof listMatches> {
  const exact = after === undefined ? await objects.stat(glob.text) : undefined;
  if (exact) return { matches: [exact] };
  let page = glob.hasWildcards ? await listMatches(objects, glob, after) : { matches: [] };
  while (page.matches.length === 0 && page.cursor !== undefined) page = await listMatches(objects, glob, page.cursor);
  return page;
}

/** What `fromFiles` and `watchFiles` have in common. */
export function fileSource<T>(
  kind: string,
  pattern: string,
  format: Format<T>,
): Omit<FileSource<T>, "bounded" | "enumerate"> {
  const glob = new Glob(pattern, kind);
  if (typeof format?.read !== "function")
    throw invalidPipeline(`${kind} needs a format after the glob, such as csv() or jsonl().`);
  // The name is also the function's, which must stay the same where an environment has another bucket.
  const folder = /^gs:\/\/[^/]+\/.*\//.test(glob.prefix) ? glob.folderName : "files";
  return {
    name: `read-${folder}`,
    label: `${kind} ${glob.text} as ${format.name}`,
    fingerprint: `${kind} ${format.name}`,
    reader: fileReader(format),
    glob,
    format,
  };
}

/** The files that match `glob` when the run starts. It is an error if none does, unless `allowEmpty` is set. */
export function fromFiles<T>(glob: string, format: Format<T>, options: { allowEmpty?: boolean } = {}): FileSource<T> {
  known("fromFiles", options);
  const source = fileSource("fromFiles", glob, format);
  return {
    ...source,
    bounded: true,
    needs: [{ to: "read-files", at: glob }],
    async enumerate({ runtime: { objects, settings } }, after) {
      const page = await matchingFiles(objects, source.glob, after);
      if (page.matches.length === 0 && after === undefined && !options.allowEmpty) {
        const problem = source.glob.hasWildcards
          ? `No file matches ${glob}. Check the glob, or pass { allowEmpty: true } if that is expected.`
          : `The file ${glob} does not exist. Check its name, or end it with "/" if it is a folder.`;
        throw new WeirflowError("failed", problem);
      }
      return { seeds: fileSeeds(page.matches, settings), cursor: page.cursor };
    },
  };
}
