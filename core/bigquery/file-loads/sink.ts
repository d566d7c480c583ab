import type { PCollection } from "../../model/collection.ts";
import type { Graph, SinkNode } from "../../plan/graph.ts";
import type { Need } from "../../runtime/needs.ts";
import type { Sink } from "../../runtime/sink.ts";
import { Destinations } from "../destinations/destinations.ts";
import { FAILED_ROWS } from "../destinations/failed-rows.ts";
import { checkReplacing, DEFAULT_SOURCE_FILE_COLUMN, replacesOnChange, sourcesOf, stagedSchema } from "./feeds.ts";
import { deliveryOf, type LoadOptions } from "./load-items.ts";
import { refuse } from "../check-options.ts";
import { fileOptions, loadOptions } from "./load-options.ts";
import type { BigQueryOptions, TableInput, WriteResult } from "../options.ts";
import { parseTableSpec, tableName } from "../destinations/table-spec.ts";
import { checkAvroNames, checkDecorator, FileLoadsWriter } from "./write-files.ts";

export const BIGQUERY_SINK = "toBigQuery";

export interface FileLoadsSink extends Sink<unknown, WriteResult> {
  /** Tells a watched source to take a changed file as the next one, and to pass on only files that are whole. */
  readonly replacesPerFile: boolean;
  readonly table: TableInput<unknown>;
  /** The options of the batches that this step sends. */
  optionsAt(node: SinkNode): LoadOptions;
}

/** What `.write` returns. An output costs a stage, so each is made only when it is first asked for. */
export function writeResult(output: <U>(tag: string) => PCollection<U>): WriteResult {
  const made = new Map<string, unknown>();
  const lazily = (tag: string): [string, PropertyDescriptor] => [
    tag,
    { get: () => made.get(tag) ?? made.set(tag, output(tag)).get(tag) },
  ];
  return Object.defineProperties(
    {},
    Object.fromEntries([FAILED_ROWS, "files", "loadJobs", "copyJobs"].map(lazily)),
  ) as WriteResult;
}

/** Beam's BigQueryBatchFileLoads. This is the half that runs in a stage; the load-job function has the other. */
export function fileLoadsSink(table: TableInput<unknown>, options: BigQueryOptions): FileLoadsSink {
  const destinations = new Destinations(table, options);
  const files = fileOptions(options);
  const common = loadOptions(options);
  const needs: Need[] = [{ to: "load-table", at: table }];
  if (files.tempLocation) needs.push({ to: "stage-files", at: files.tempLocation });
  if (common.afterLoad) needs.push({ to: "run-sql", at: common.afterLoad.googlesql });

  const optionsAt = (node: SinkNode): LoadOptions =>
    !common.fileOrder && sourcesOf(node).some(({ source }) => replacesOnChange(source))
      ? { ...common, sourceFileColumn: options.sourceFileColumn ?? DEFAULT_SOURCE_FILE_COLUMN }
      : common;

  return {
    kind: BIGQUERY_SINK,
    label: `${BIGQUERY_SINK} ${typeof table === "string" ? table : "(by row)"}`,
    sides: options.sides,
    fusedOutputs: [FAILED_ROWS],
    tempLocation: files.tempLocation,
    needs,
    overwrites: common.writeDisposition.startsWith("WRITE_TRUNCATE"),
    replacesPerFile: common.fileOrder !== undefined,
    table,
    optionsAt,
    check(node, graph) {
      checkBoundedness(node.traits.bounded, options);
      checkReplacing(node, common);
      checkSoleWriter(node, graph);
      const schema = destinations.schema && stagedSchema(destinations.schema, optionsAt(node));
      if (schema && files.isAvro) checkAvroNames(schema.fields);
      if (typeof table === "string") checkDecorator(parseTableSpec(table, ""), optionsAt(node));
    },
    initialDeliveries(lane, projectId) {
      if (typeof table !== "string" || common.fileOrder) return [];
      // No side input has been read yet, so functions that may want one are left for the rows to call.
      const known = Object.entries(options).filter(([, value]) => !options.sides || typeof value !== "function");
      const { name, ...declared } = new Destinations(table, Object.fromEntries(known)).declare(table, projectId, {});
      return [deliveryOf(lane.key, { target: { ...declared, options: common }, files: [] })];
    },
    open: (bundle, lane) => new FileLoadsWriter(destinations, { ...optionsAt(lane.node), files }, bundle, lane),
    result: writeResult,
  };
}

function checkBoundedness(isBounded: boolean, options: BigQueryOptions): void {
  const { writeDisposition = "WRITE_APPEND", triggeringFrequency, withAutoSharding, validate = true } = options;
  if (!isBounded && writeDisposition !== "WRITE_APPEND") {
    refuse(
      `${writeDisposition} applies once to a bounded run, and this input never ends. ` +
        `To have each file replace the table, use replace: "perFile".`,
    );
  }
  if (isBounded && validate && (triggeringFrequency !== undefined || withAutoSharding)) {
    const option = withAutoSharding ? "withAutoSharding" : "triggeringFrequency";
    refuse(`${option} is for unbounded input, and bounded input is loaded once, at its end. Leave it out.`);
  }
}

/** Two steps can add to one table, but one that takes rows out would take the other's. */
function checkSoleWriter(node: SinkNode, graph: Graph): void {
  const describe = (each: SinkNode): { name?: string; removes: boolean } => {
    const sink = each.sink as FileLoadsSink;
    const { writeDisposition, sourceFileColumn } = sink.optionsAt(each);
    const name = typeof sink.table === "string" ? tableName(parseTableSpec(sink.table, "")) : undefined;
    return { name, removes: writeDisposition !== "WRITE_APPEND" || sourceFileColumn !== undefined };
  };
  const own = describe(node);
  for (const other of graph.nodes) {
    if (other === node || other.role !== "sink" || other.sink.kind !== BIGQUERY_SINK) continue;
    const { name, removes } = describe(other);
    if (name !== undefined && name === own.name && (removes || own.removes))
      refuse(
        `"${other.name}" and "${node.name}" both write ${name.replace(/^:/, "")}, and one would undo the other. Flatten their inputs into one write.`,
      );
  }
}
