import { digest } from "../base/hash.ts";
import { getOrCreate } from "../base/values.ts";
import { StagedText } from "../io/files/staged-text.ts";
import type { Context } from "../model/context.ts";
import type { TableReference, TableSchema } from "../ports/warehouse.ts";
import type { Staged } from "../runtime/protocol/staging.ts";
import type { Sink } from "../runtime/sink.ts";
import { parseSchema, type SchemaInput } from "./schema.ts";
import { parseTableSpec, tableName } from "./table-spec.ts";
import { valueReader } from "./values.ts";

export const BIGQUERY_SINK = "toBigQuery";

export interface StagedRows extends Staged {
  table: TableReference;
  schema: TableSchema;
  rows: number;
}

export function toBigQuery<T>(
  table: string | ((row: T, context: Context) => string),
  options: { schema: SchemaInput },
): Sink<T, void> {
  const schema = parseSchema(options.schema);
  const readers = schema.fields.map(valueReader);
  return {
    kind: BIGQUERY_SINK,
    label: `${BIGQUERY_SINK} ${typeof table === "string" ? table : "(by row)"}`,
    open(bundle, lane) {
      const files = new Map<string, { table: TableReference; text: StagedText }>();
      return {
        push(value, at) {
          try {
            const spec = typeof table === "string" ? table : table(value, at as Context);
            const row = schema.fields.map(({ name }, i) => [
              name,
              readers[i]((value as Record<string, unknown>)[name]),
            ]);
            const open = () => ({
              table: parseTableSpec(spec, bundle.runtime.settings.projectId),
              text: new StagedText(bundle.staging.create("json")),
            });
            getOrCreate(files, spec, open).text.addRow(`${JSON.stringify(Object.fromEntries(row))}\n`);
          } catch (error) {
            bundle.reject(lane.node.name, error, value, at);
          }
        },
        flush: async () => void (await Promise.all([...files.values()].map(({ text }) => text.flush()))),
        finish: () =>
          Promise.all(
            [...files.values()].map(async ({ table, text }) => ({
              laneKey: lane.key,
              actor: digest(tableName(table)),
              items: [{ ...(await text.close()), table, schema } satisfies StagedRows],
            })),
          ),
      };
    },
    result() {},
  };
}
