import { preview } from "../../base/errors.ts";
import { toMilliseconds } from "../../base/time.ts";
import { type Destination, Destinations } from "../destinations/destinations.ts";
import { FAILED_ROWS } from "../destinations/failed-rows.ts";
import { replacesOnChange, sourcesOf } from "../file-loads/feeds.ts";
import { writeResult } from "../file-loads/sink.ts";
import { layoutForDecorator } from "../destinations/layout.ts";
import { refuse } from "../check-options.ts";
import type { BigQueryOptions, TableInput, WriteResult } from "../options.ts";
import { decoratorOf, parseTableSpec } from "../destinations/table-spec.ts";
import type { PCollection } from "../../model/collection.ts";
import { flatten } from "../../model/transforms/flatten.ts";
import { globalWindow } from "../../model/windows.ts";
import type { TableReference } from "../../ports/warehouse.ts";
import type { Sink } from "../../runtime/sink.ts";
import { REFUSED_ROWS, STREAM_SINKS, streamDelivery, type StreamMethod, type StreamTarget } from "./stream-items.ts";
import { StreamWriter } from "./stream-writer.ts";

const OF_FILE_LOADS = [
  ...["schemaUpdateOptions", "replace", "mergeOn", "afterLoad", "quotaShare", "tempLocation", "tempFileFormat"],
  ...["maxFileSize", "maxFilesPerBundle", "maxPartitionSize", "maxFilesPerPartition"],
] as (keyof BigQueryOptions)[];
const RETRY_STRATEGIES = ["RETRY_ON_TRANSIENT_ERROR", "RETRY_ALWAYS", "RETRY_NEVER"];
const DAY_DECORATOR_LENGTH = 8;

/** `toBigQuery` by streaming inserts or the Storage Write API. This half runs in a stage; the load-job function sends. */
export function streamingSink(table: TableInput<unknown>, options: BigQueryOptions): Sink<unknown, WriteResult> {
  const method = options.method as StreamMethod;
  const { createDisposition, triggeringFrequency, insertRetryStrategy = "RETRY_ON_TRANSIENT_ERROR" } = options;
  checkStreamOptions(method, options);
  const destinations = new Destinations(table, options);
  const triggeringFrequencyMs =
    triggeringFrequency === undefined ? undefined : toMilliseconds(triggeringFrequency, "triggeringFrequency");
  if (typeof table === "string") checkDecorator(method, parseTableSpec(table, ""));

  const targetOf = ({
    table,
    schema,
    layout,
    additionalParameters,
  }: Omit<Destination, "declaredSchema">): StreamTarget => {
    checkDecorator(method, table);
    const create =
      createDisposition === "CREATE_NEVER"
        ? undefined
        : { ...additionalParameters, ...layoutForDecorator(table), ...layout };
    return { table, schema, create, insertRetryStrategy, triggeringFrequencyMs };
  };

  return {
    kind: STREAM_SINKS[method],
    label: `toBigQuery ${typeof table === "string" ? table : "(by row)"} by ${method}`,
    sides: options.sides,
    fusedOutputs: [FAILED_ROWS],
    needs: [{ to: "stream-table", at: table }],
    check(node) {
      if (sourcesOf(node).some(({ source }) => replacesOnChange(source))) onlyAdds(method, 'onChange: "replace"');
      if (node.traits.bounded && triggeringFrequencyMs !== undefined && options.validate !== false) {
        refuse(
          "triggeringFrequency is for unbounded input, and bounded input is written once, at its end. Leave it out.",
        );
      }
    },
    initialDeliveries(lane, projectId) {
      if (typeof table !== "string" || options.sides || options.schema === undefined) return [];
      const { schema, ...declared } = destinations.declare(table, projectId, {});
      return schema ? [streamDelivery(lane.key, { target: targetOf({ ...declared, schema }), rows: 0 })] : [];
    },
    open: (bundle, lane) => new StreamWriter(destinations, targetOf, bundle, lane),
    result: (output) =>
      writeResult(<U>(tag: string): PCollection<U> => {
        if (tag !== FAILED_ROWS) refuse(`${method} starts no jobs, so it has no ${tag} output.`);
        return flatten([output<U>(FAILED_ROWS).windowInto(globalWindow()), output<U>(REFUSED_ROWS)]);
      }),
  };
}

function onlyAdds(method: StreamMethod, option: string): never {
  return refuse(
    `${method} can only add rows to a table as it is, so it cannot be used with ${option}. Use method: "FILE_LOADS".`,
  );
}

function checkStreamOptions(method: StreamMethod, options: BigQueryOptions): void {
  const { writeDisposition = "WRITE_APPEND", unknownFields, insertRetryStrategy } = options;
  if (writeDisposition !== "WRITE_APPEND") onlyAdds(method, writeDisposition);
  if (unknownFields === "add") onlyAdds(method, 'unknownFields: "add"');
  const stray = OF_FILE_LOADS.find((name) => options[name] !== undefined);
  if (stray) refuse(`${stray} is for load jobs, and ${method} starts none. Leave it out, or use method: "FILE_LOADS".`);
  if (insertRetryStrategy === undefined) return;
  if (method !== "STREAMING_INSERTS") refuse(`insertRetryStrategy is for STREAMING_INSERTS. Leave it out.`);
  if (!RETRY_STRATEGIES.includes(insertRetryStrategy)) {
    refuse(`insertRetryStrategy: ${preview(insertRetryStrategy)} is not one of ${RETRY_STRATEGIES.join(", ")}.`);
  }
}

function checkDecorator(method: StreamMethod, table: TableReference): void {
  const decorator = decoratorOf(table);
  if (decorator === undefined || (method === "STREAMING_INSERTS" && decorator.length === DAY_DECORATOR_LENGTH)) return;
  refuse(
    `${method} cannot write to the partition $${decorator}. Name the whole table and partition it by a column, or use method: "FILE_LOADS".`,
  );
}
