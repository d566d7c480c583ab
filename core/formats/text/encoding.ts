import type { WeirflowError } from "../../base/errors.ts";
import type { ReadableFile } from "../format.ts";
import { badFile } from "../bad-input.ts";
import { acceptedBy, type OptionRules } from "../../base/option-rules.ts";
import { decodedFile, readRange } from "../readable.ts";

export interface EncodingOptions {
  /** A WHATWG label, such as `"windows-1252"` or `"shift_jis"`. Default: UTF-8. A byte order mark overrules it. */
  encoding?: string;
}

export const ENCODING_RULES: OptionRules<EncodingOptions> = {
  encoding: acceptedBy('the name of an encoding, such as "windows-1252"', (label) => new TextDecoder(label)),
};

const BYTE_ORDER_MARKS: Record<string, string> = { efbb: "utf-8", fffe: "utf-16le", feff: "utf-16be" };

export function notText(encoding: string, place = "It"): WeirflowError {
  return badFile(
    `${place} is not valid ${encoding.toUpperCase()}. Set the encoding option (--encoding) to the one that the file was saved in, such as "windows-1252".`,
  );
}

/** The file as UTF-8, which is all that the text formats read. */
export async function asUtf8(file: ReadableFile, { encoding: label }: EncodingOptions): Promise<ReadableFile> {
  const start = (await readRange(file, 0, 4)).toString("hex");
  // The encoding option would turn these into nonsense.
  if (start.startsWith("1f8b08"))
    throw badFile("It is gzip. Name it .gz or set its Content-Encoding, and pack it only once.");
  if (start === "504b0304") throw badFile("It is a zip archive or an Excel workbook. Unpack it, or save it as CSV.");
  const mark = start.slice(0, 4);
  const { encoding } = new TextDecoder(BYTE_ORDER_MARKS[mark] ?? label);
  if (encoding === "utf-8") return file;
  return decodedFile(file, async function* () {
    const decoder = new TextDecoder(encoding, { fatal: true });
    const decode = (bytes?: Uint8Array): Buffer => {
      try {
        return Buffer.from(decoder.decode(bytes, { stream: bytes !== undefined }));
      } catch {
        throw notText(encoding);
      }
    };
    for await (const chunk of file.read()) yield decode(chunk);
    yield decode();
  });
}
