import Papa from "papaparse";
import { parseSchema, type RowOf, type SchemaInput } from "../bigquery/schema.ts";
import { valueReader } from "../bigquery/values.ts";
import type { Format } from "./format.ts";
import { type LineRange, readLines } from "./text-lines.ts";

/** Comma-separated values under a header. */
export function csv<const S extends SchemaInput | undefined = undefined>(
  options: { schema?: S } = {},
): Format<S extends undefined ? Record<string, string> : RowOf<S>, LineRange> {
  const fields = options.schema === undefined ? undefined : parseSchema(options.schema).fields;
  const readers = fields?.map(valueReader);
  return {
    name: "csv",
    async read(file, _, output) {
      let header: string[] | undefined;
      const whole = { ...output, proceed: async () => true };
      await readLines(file, undefined, whole, (raw, line) => {
        const [cells] = Papa.parse<string[]>(raw, { delimiter: "," }).data;
        if (!cells) return;
        if (!header) return void (header = cells);
        let entries: [string, unknown][];
        try {
          entries = fields
            ? fields.map(({ name }, i) => [name, readers![i](cells[header!.indexOf(name)] || null)])
            : header.map((name, i) => [name, cells[i]]);
        } catch (error) {
          return output.reject({ error, line, raw });
        }
        output.row(Object.fromEntries(entries) as never, line);
      });
    },
  };
}
