import { getOrCreate } from "../../base/values.ts";
import type { RowOf, SchemaInput } from "../../bigquery/schema/schema.ts";
import type { Format, RowOutput, WritableFormat } from "../format.ts";
import { badRow } from "../bad-input.ts";
import { checkOptions } from "../../base/option-rules.ts";
import type { Conventions } from "../spelling/options.ts";
import { asUtf8 } from "../text/encoding.ts";
import { readFrames, splitFrames, type TextRange, WHOLE_FILE } from "../text/frames.ts";
import { fieldsOf, isUntypedIn } from "../typed-records.ts";
import { findLayout, type Layout } from "./layout.ts";
import { CSV_RULES, type CsvOptions } from "./options.ts";
import { type CsvFrame, csvFramer } from "./records.ts";
import { headerLikeness, isRepeatedHeader, reorderedHeader } from "./repeated-header.ts";
import { isEmptyRow, type Row, type RowBuilder, rowBuilder } from "./rows.ts";
import { likelyMark, Survey, Unsettled } from "./survey.ts";
import { csvEncoder } from "./write.ts";

/** What a rejected row needs from its file to be read again. */
interface RawContext {
  header: string[];
  delimiter: string;
  conventions: [column: string, Conventions][];
}

interface FileReading {
  layout: Layout;
  builder: RowBuilder;
  survey: Survey;
  likenessToHeader: ReturnType<typeof headerLikeness>;
}

const MAX_KEPT_BUILDERS = 64;

/**
 * Delimited text under a header. With a `schema`, rows are typed, and an empty cell that is not quoted is null.
 * Without one, they hold strings keyed by the header. Each file that it writes has a header.
 */
export function csv<const S extends SchemaInput | undefined = undefined>(
  options: CsvOptions<S> = {},
): Format<S extends undefined ? Record<string, string> : RowOf<S>, TextRange> & WritableFormat<object> {
  checkOptions("csv", options, CSV_RULES);
  const fields = fieldsOf(options);
  const builders = new Map<string, RowBuilder>();
  const builderFor = (header: string[]): RowBuilder => {
    if (builders.size > MAX_KEPT_BUILDERS) builders.clear();
    return getOrCreate(builders, JSON.stringify(header), () => rowBuilder(header, fields, options));
  };

  const format: Format<Row, TextRange> & WritableFormat<object> = {
    name: "csv",
    isUntypedText: isUntypedIn(options),
    extension: options.delimiter === "\t" ? "tsv" : "csv",
    async *split(stored, splitOptions) {
      const file = await asUtf8(stored, options);
      const layout = await findLayout(file, options, fields);
      yield* layout ? splitFrames(file, layout.body, csvFramer(layout), splitOptions) : [WHOLE_FILE];
    },
    async read(stored, range, output) {
      const file = await asUtf8(stored, options);
      const layout = await findLayout(file, options, fields);
      if (!layout) return;
      const builder = builderFor(layout.header);
      const survey = new Survey(file, layout, builder.columns);
      const reading = { layout, builder, survey, likenessToHeader: headerLikeness(layout, options) };
      await readFrames(file, range ?? layout.body, csvFramer(layout), output, async (frame) => {
        const rows = frame.cells();
        const emitFrom = (start: number) => emitRows(frame, rows, start, reading, output);
        for (let stop = emitFrom(0); stop; stop = emitFrom(stop.index)) await survey.settle(stop.column);
      });
    },
    reread(raw, rawContext) {
      const { header, delimiter, conventions } = rawContext as RawContext;
      const dialect = { delimiter, quotes: options.quotes ?? true };
      const frame = csvFramer(dialect)(raw, WHOLE_FILE, true);
      const rows = frame.cells();
      const problem = frame.problems.get(0) ?? (rows.length === 1 ? undefined : "is not one row any more.");
      if (problem) throw badRow(`The row ${problem}`);
      const settled = new Map(conventions);
      return builderFor(header).build(rows[0], (column) => settled.get(column) ?? unsurveyed(delimiter));
    },
    openEncoder: () => csvEncoder(options.columns ?? fields?.map(({ name }) => name), options),
  };
  return format as ReturnType<typeof csv<S>>;
}

/** Passes on a frame's rows, and stops at one that needs a column surveyed first. */
function emitRows(
  frame: CsvFrame,
  rows: string[][],
  start: number,
  { layout, builder, survey, likenessToHeader }: FileReading,
  output: RowOutput<Row, TextRange>,
): { index: number; column: string } | undefined {
  for (let index = start; index < rows.length; index++) {
    const likeness = likenessToHeader(rows[index]);
    if (likeness === "other-order") throw reorderedHeader(frame.lineAt(index));
    let row: Row;
    try {
      if (likeness && isRepeatedHeader(likeness, builder, rows[index])) continue;
      if (isEmptyRow(rows[index])) {
        if (frame.problems.has(index)) throw badRow(`The row ${frame.problems.get(index)}`);
        continue;
      }
      row = builder.build(rows[index], survey.conventionsOf);
    } catch (error) {
      if (error instanceof Unsettled) return { index, column: error.column };
      const rawContext: RawContext = {
        header: layout.header,
        delimiter: layout.delimiter,
        conventions: [...survey.settled],
      };
      output.reject({ error, line: frame.lineAt(index), raw: frame.recordAt(index), rawContext });
      continue;
    }
    output.row(row, frame.lineAt(index));
  }
  return undefined;
}

function unsurveyed(delimiter: string): Conventions {
  return { decimalMark: likelyMark([], delimiter) };
}
