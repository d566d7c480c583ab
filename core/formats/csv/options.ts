import type { SchemaInput } from "../../bigquery/schema/schema.ts";
import { A_FLAG, A_TEXT_LIST, matching, type OptionRules, wholeNumber } from "../../base/option-rules.ts";
import { RECORD_RULES, type RecordOptions } from "../typed-records.ts";
import { ENCODING_RULES, type EncodingOptions } from "../text/encoding.ts";

/** How `csv()` reads and writes. */
export interface CsvOptions<S extends SchemaInput | undefined = SchemaInput | undefined>
  extends RecordOptions<S>, EncodingOptions {
  /** One character. Default: whichever of comma, semicolon, tab and bar the file uses, and a comma when writing. */
  delimiter?: string;
  /** Whether the file has a header. Without one, cells are in the order of `columns` or `schema`. Default: true. */
  header?: boolean;
  /** The columns of a file that has no header, or of the files to write. Default: the schema's. */
  columns?: readonly string[];
  /** How many lines come before the header. Default: any title and empty lines that are found there. */
  skipLines?: number;
  /** Whether a row that repeats the header is left out, as in exports joined end to end. Default: true. */
  skipRepeatedHeaders?: boolean;
  /** Whether `"` encloses cells. Default: true. */
  quotes?: boolean;
  /** Whether spaces around a cell are dropped. Those inside quotes are always kept. Default: true. */
  trim?: boolean;
  /** Whether a row may leave out its last cells. Default: false, since that is how a file that was cut short ends. */
  allowJaggedRows?: boolean;
  /** Whether text that a spreadsheet would run as a formula is written with `'` before it. Default: true. */
  escapeFormulas?: boolean;
}

export const CSV_RULES: OptionRules<CsvOptions> = {
  ...RECORD_RULES,
  ...ENCODING_RULES,
  delimiter: matching("one character other than a quote or a line break", /^[^"\r\n\uFEFF]$/),
  header: A_FLAG,
  columns: A_TEXT_LIST,
  skipLines: wholeNumber("a number of lines", 0),
  skipRepeatedHeaders: A_FLAG,
  quotes: A_FLAG,
  trim: A_FLAG,
  allowJaggedRows: A_FLAG,
  escapeFormulas: A_FLAG,
};
