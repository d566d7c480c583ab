import { digest } from "../../base/hash.ts";
import { getOrCreate } from "../../base/values.ts";
import type { Context } from "../../model/context.ts";
import type { SinkNode } from "../../plan/graph.ts";
import type { Lane } from "../../plan/plan.ts";
import type { TableField } from "../../ports/warehouse.ts";
import type { Bundle } from "../../runtime/bundle/bundle.ts";
import type { Delivery } from "../../runtime/protocol/delivery.ts";
import type { Writer } from "../../runtime/sink.ts";
import { type AvroRows, avroRows, nameUnfitForAvro } from "../rows/avro.ts";
import type { Destination, Destinations } from "../destinations/destinations.ts";
import { requiringKeys, rowStamper, sourcesOf, stagedSchema } from "./feeds.ts";
import { MAX_PARTITIONS_PER_JOB, partitionFinder } from "../destinations/layout.ts";
import { deliveryOf, FILE_ROUTER, type LoadItem, type LoadOptions, type VersionNotice } from "./load-items.ts";
import { refuse } from "../check-options.ts";
import type { FileOptions } from "./load-options.ts";
import { jsonRowWriter } from "../rows/row-encoder.ts";
import { type RowReceiver, RowRouter } from "../destinations/row-router.ts";
import { decoratorOf, parseTableSpec } from "../destinations/table-spec.ts";
import { AvroFile, JsonFile, type TempFile, TempFiles } from "./temp-files.ts";
import { GrowingSchema, textFields } from "../schema/growing-schema.ts";
import { isRecord, rowReader } from "../rows/values.ts";

export function checkAvroNames(fields: TableField[]): void {
  const name = nameUnfitForAvro(fields);
  if (name !== undefined) refuse(`Avro cannot name the column "${name}". Leave tempFileFormat out.`);
}

export function checkDecorator(table: Destination["table"], { merge, sourceFileColumn }: LoadOptions): void {
  if (decoratorOf(table) !== undefined && (merge ?? sourceFileColumn))
    refuse(
      `${merge ? "mergeOn" : `onChange: "replace"`} changes a table with SQL, which cannot name a $partition. Name the whole table.`,
    );
}

/** Checks a bundle's rows, stages them as files, and tells each table's actor of them. */
export class FileLoadsWriter implements Writer {
  readonly #destinations: Destinations;
  readonly #options: LoadOptions;
  readonly #isAvro: boolean;
  readonly #isText: (field: string) => boolean;
  readonly #bundle: Bundle;
  readonly #laneKey: string;
  readonly #router: RowRouter;
  readonly #files: TempFiles;
  readonly #stamp: ReturnType<typeof rowStamper>;
  readonly #items: (() => LoadItem)[] = [];
  readonly #avro = new Map<string, Promise<AvroRows>>();

  constructor(
    destinations: Destinations,
    options: LoadOptions & { files: FileOptions },
    bundle: Bundle,
    lane: Lane<SinkNode>,
  ) {
    const { files, ...loadOptions } = options;
    this.#destinations = destinations;
    this.#options = loadOptions;
    this.#isAvro = files.isAvro;
    this.#isText = textFields(sourcesOf(lane.node).map(({ source }) => source));
    this.#bundle = bundle;
    this.#laneKey = lane.key;
    this.#files = new TempFiles(bundle.staging, bundle.runtime.objects, files);
    this.#stamp = rowStamper(options);
    this.#router = new RowRouter(destinations, bundle, lane.node, (destination) => this.#open(destination));
  }

  push(element: unknown, at: Context<unknown>): void {
    this.#router.push(element, at);
  }

  async flush(): Promise<void> {
    await this.#router.flush();
    await this.#files.flush();
  }

  async finish(): Promise<Delivery[]> {
    await this.#router.flush();
    await this.#files.finish();
    const laneKey = this.#laneKey;
    const options = this.#options;
    const items = this.#items.map((item) => item()).filter(({ files }) => files.length > 0);
    if (options.sourceFileColumn === undefined) return items.map((item) => deliveryOf(laneKey, item));
    // A version with no rows for a table must still take the earlier version's rows out of it.
    const { table } = this.#destinations;
    if (typeof table !== "string")
      return [{ laneKey, actor: FILE_ROUTER, items: [{ options } satisfies VersionNotice, ...items] }];
    const target = { table: parseTableSpec(table, this.#bundle.runtime.settings.projectId), layout: {}, options };
    return [deliveryOf(laneKey, items[0] ?? { target, files: [] })];
  }

  async #open(destination: Destination): Promise<RowReceiver> {
    const { table, layout, additionalParameters, declaredSchema } = destination;
    checkDecorator(table, this.#options);
    const schema = stagedSchema(destination.schema, this.#options);
    const fields = requiringKeys(schema, this.#options.merge);
    const grows = this.#destinations.options.unknownFields === "add";
    const growing = grows
      ? new GrowingSchema({ fields }, { declared: declaredSchema?.fields ?? [], isText: this.#isText })
      : undefined;
    const series = this.#files.series(await this.#fileMaker(fields, growing));
    const partitionOf = partitionFinder(table, layout, fields);
    const partitions = new Set<string>();
    const options = grows
      ? { ...this.#options, grownFrom: digest(JSON.stringify(declaredSchema ?? null)) }
      : this.#options;
    this.#items.push(() => ({
      target: { table, schema: growing?.schema ?? schema, layout, additionalParameters, options },
      files: series.written,
      partitions: partitionOf && [...partitions],
    }));

    const stamp = this.#stamp;
    if (!stamp && !partitionOf) return (row) => series.add(row);
    return (row, at) => {
      const partition = isRecord(row) ? partitionOf?.(row) : undefined;
      series.add(stamp ? stamp(row, at) : row);
      if (partition !== undefined && partitions.size <= MAX_PARTITIONS_PER_JOB) partitions.add(partition);
    };
  }

  async #fileMaker(fields: TableField[], growing: GrowingSchema | undefined): Promise<() => TempFile> {
    if (!this.#isAvro) {
      const write = growing?.write ?? jsonRowWriter(fields);
      return () => new JsonFile(write);
    }
    checkAvroNames(fields);
    const avro = await getOrCreate(this.#avro, JSON.stringify(fields), () => avroRows({ fields }));
    const read = rowReader(fields, { wideIntegers: true });
    return () => new AvroFile(avro, read);
  }
}
