import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { digest } from "../../core/base/hash.ts";
import { parseSchema, schemaForBigQuery } from "../../core/bigquery/schema/schema.ts";
import { baseTable, parseTableSpec, tableName } from "../../core/bigquery/destinations/table-spec.ts";
import { CSV_RULES } from "../../core/formats/csv/options.ts";
import { JSON_RULES } from "../../core/formats/json/json.ts";
import { checkOptions } from "../../core/base/option-rules.ts";
import { XML_RULES } from "../../core/formats/xml.ts";
import { systemClock } from "../../core/ports/index.ts";
import type { Objects } from "../../core/ports/objects.ts";
import type { TableReference, TableSchema, Warehouse } from "../../core/ports/warehouse.ts";
import { isOpen, readRun } from "../../core/runtime/protocol/run-records.ts";
import type { Settings } from "../../core/runtime/runtime.ts";
import { type Host, recover, type RunResult, runToEnd, settle } from "../../functions/host/drive.ts";
import { inProcessHost, LOCAL_PROJECT, localSettings } from "../../functions/host/in-process.ts";
import type { RunOptions } from "../commands/run.ts";
import { distUrl } from "../host/dist.ts";
import type { LocalFolder } from "../host/local-folder.ts";
import type { Program } from "../host/program.ts";
import { EXIT } from "../options.ts";
import { counted, grouped, say } from "../terminal/output.ts";
import { findFiles, type Judged, judgeFiles } from "./files.ts";
import { formatNameOf } from "./formats.ts";
import { describeInference, inferNewColumns, inferSchema } from "./infer-schema.ts";
import loadPipeline from "./pipeline.ts";
import { deleteObsolete, obsoleteLetters, recordHeld, type SetAside } from "./set-aside.ts";
import type { LoadFile, LoadSpec, ReadingOptions } from "./spec.ts";

export interface LoadOptions extends RunOptions, Omit<ReadingOptions, "schema"> {
  table: string;
  schema?: string;
  onChange: "hold" | "append" | "replace";
  reload?: boolean;
  unknownFields: "reject" | "add" | "ignore";
  unknownInto?: string;
  dryRun?: boolean;
  tempLocation?: string;
  nullValue?: string[];
}

interface Place {
  folder: LocalFolder;
  objects: Objects;
  warehouse: Warehouse;
}

const READING_RULES = { ...CSV_RULES, ...JSON_RULES, ...XML_RULES };
/** Inference shows no progress, so beyond this it says what it is doing. */
const SLOW_TO_INFER_BYTES = 50e6;

/** One `weirflow load`: which files are new, with which schema, and what an earlier one left unfinished. */
export class Load {
  /** For `--json`. */
  readonly report: { filesSkipped: number; filesHeld: number; schema?: TableSchema } = {
    filesSkipped: 0,
    filesHeld: 0,
  };
  readonly #patterns: string[];
  readonly #options: LoadOptions;
  readonly #table: TableReference;
  readonly #givenSchema: TableSchema | undefined;
  readonly #reading: ReadingOptions;
  readonly #settings: Settings;
  #hasWork = true;
  #setAside: SetAside = { held: [], obsolete: [] };

  constructor(patterns: string[], options: LoadOptions) {
    const { schema, project, tempLocation, nullValue, unknownFields, format } = options;
    this.#patterns = patterns;
    this.#options = options;
    this.#table = parseTableSpec(options.table, project ?? LOCAL_PROJECT);
    const isFile = schema !== undefined && /\.json$/i.test(schema);
    if (isFile && !existsSync(schema)) throw new Error(`The schema file ${schema} does not exist. Check its name.`);
    this.#givenSchema =
      schema === undefined ? undefined : parseSchema(isFile ? readFileSync(schema, "utf8").trim() : schema);
    const reading = {
      ...Object.fromEntries(Object.entries(options).filter(([name]) => name in READING_RULES && name !== "schema")),
      nullValues: nullValue,
      ignoreUnknownValues: unknownFields === "ignore",
    };
    checkOptions("load", reading, READING_RULES);
    this.#reading = { ...reading, format };

    const { datasetId, tableId } = baseTable(this.#table);
    const readable = `${datasetId}.${tableId}`.replace(/[^\w.-]/g, "_").slice(0, 50);
    this.#settings = localSettings(
      `load-${readable}-${digest(`${project ?? ""} ${tableName(this.#table)}`).slice(0, 10)}`,
    );
    if (project === undefined || options.dryRun) return;
    if (!tempLocation?.startsWith("gs://"))
      throw new Error(
        "With --project, give --temp-location gs://BUCKET/PREFIX: a place to stage files, that no pipeline watches.",
      );
    if (options.maxBadRows)
      throw new Error(
        "--max-bad-rows does not go with --project, where rows that load sets aside could not be replayed.",
      );
    const stagingLocation = tempLocation.replace(/\/+$/, "");
    this.#settings = { ...this.#settings, projectId: project, stagingLocation, sqlDialect: "googlesql", paced: true };
  }

  async prepare(place: Place): Promise<Program> {
    const { folder, objects, warehouse } = place;
    const { namespace } = this.#settings;
    const { onChange, reload, unknownInto: into } = this.#options;
    const adds = this.#options.unknownFields === "add";
    const unknownFields = into === undefined ? (adds ? "add" : "reject") : { into };
    const documents = folder.documents(namespace);
    const found = await this.#findFiles(objects);
    const request = digest(JSON.stringify([found, this.#givenSchema, this.#reading, onChange, reload, unknownFields]));
    const path = join(folder.path, "loads", `${namespace}.json`);

    const { value: run } = await readRun(documents);
    if (isOpen(run)) {
      const earlier = JSON.parse(readFileSync(path, "utf8")) as {
        request: string;
        spec: LoadSpec;
        report: Load["report"];
        setAside: SetAside;
      };
      const host = this.hostFor(place, programOf(earlier.spec));
      if (earlier.request === request && !run.isReplay && run.signature === host.runtime.plan.signature) {
        say("Resuming the load that was interrupted.");
        Object.assign(this.report, earlier.report);
        this.#setAside = earlier.setAside;
        return programOf(earlier.spec);
      }
      say(`Finishing an interrupted load of ${counted(earlier.spec.files.length, "file")} first…`);
      await recover(host.runtime);
      await settle(host, Infinity);
      const error = (await readRun(documents)).value?.error;
      if (error !== undefined) say(`It failed: ${error}`);
      else await deleteObsolete(documents, earlier.setAside);
    }

    const table = await warehouse.getTable(baseTable(this.#table));
    const judged = await judgeFiles({ objects, documents }, found, table);
    const files = this.#choose(judged);
    const held = new Set(this.#setAside.held.map(({ uri }) => uri));
    this.#setAside.obsolete = await obsoleteLetters(documents, {
      readAnew: files.filter(({ revision }) => revision === 0 || onChange === "replace").map(({ uri }) => uri),
      notHeld: found.map(({ uri }) => uri).filter((uri) => !held.has(uri)),
    });
    const schema = await this.#schemaFor(objects, files, table?.schema);
    this.report.schema = schema && schemaForBigQuery(schema);
    this.#hasWork = schema !== undefined && files.length > 0;
    const spec: LoadSpec = {
      namespace,
      table: tableName(this.#table),
      schema: schema ?? parseSchema("line:STRING"),
      files,
      reading: this.#reading,
      replaces: onChange === "replace",
      unknownFields,
    };
    // Written before the run starts, and never while one is open.
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.new`, JSON.stringify({ request, spec, report: this.report, setAside: this.#setAside }));
    renameSync(`${path}.new`, path);
    return programOf(spec);
  }

  async schemaOnly({ objects, warehouse }: Place): Promise<TableSchema> {
    const table = await warehouse.getTable(baseTable(this.#table));
    return (await this.#schemaFor(objects, await this.#findFiles(objects), table?.schema)) ?? { fields: [] };
  }

  hostFor({ folder, objects, warehouse }: Place, { params }: Program): Host {
    const ports = { objects, warehouse, documents: folder.documents(this.#settings.namespace), clock: systemClock };
    return inProcessHost({ plan: loadPipeline.plan(params), ports, settings: this.#settings });
  }

  async run(host: Host): Promise<RunResult> {
    await recordHeld(host.runtime, this.#setAside);
    const result: RunResult = this.#hasWork
      ? await runToEnd(host, { maxBadRows: this.#options.maxBadRows })
      : { counts: {}, parked: [], held: [] };
    if (result.error === undefined) await deleteObsolete(host.runtime.documents, this.#setAside);
    return result;
  }

  exitStatus(ofRun: number): number {
    return ofRun === EXIT.done && this.report.filesHeld > 0 ? EXIT.setAside : ofRun;
  }

  /** Gives the files to load, and reports the others. */
  #choose(judged: Judged[]): LoadFile[] {
    const { onChange, reload, table } = this.#options;
    const chosen: LoadFile[] = [];
    const hold = ({ uri }: LoadFile, why: string): void => {
      this.report.filesHeld++;
      this.#setAside.held.push({ uri, reason: `It ${why}` });
      say(`${uri} ${why}`);
    };
    for (const { file, state, isReplaceable } of judged) {
      if (state === "loaded" && !reload) this.report.filesSkipped++;
      else if (onChange === "replace" && !isReplaceable)
        hold(
          file,
          "is held: it was loaded without --on-change replace, so its earlier rows cannot be found. Delete them, then give --on-change append.",
        );
      else if (state === "changed" && onChange === "hold" && !reload)
        hold(
          file,
          "has changed since it was loaded, so it is held. Give --on-change append to add its rows too, or --on-change replace to put them in place of the earlier ones.",
        );
      else chosen.push(file);
    }
    if (this.report.filesSkipped > 0)
      say(`Skipped ${counted(this.report.filesSkipped, "file")} that ${table} has already.`);
    return chosen;
  }

  async #findFiles(objects: Objects): Promise<LoadFile[]> {
    const files = (await findFiles(objects, this.#patterns)).filter(({ sizeBytes }) => sizeBytes > 0);
    for (const { uri } of files) formatNameOf(uri, this.#reading);
    return files;
  }

  /** Undefined if it must be inferred, and the files hold nothing to infer it from. */
  async #schemaFor(objects: Objects, files: LoadFile[], ofTable?: TableSchema): Promise<TableSchema | undefined> {
    const known = this.#givenSchema ?? (ofTable?.fields.length ? parseSchema(ofTable) : undefined);
    if (known && this.#options.unknownFields !== "add") return known;
    const sizeBytes = files.reduce((bytes, file) => bytes + file.sizeBytes, 0);
    if (sizeBytes > SLOW_TO_INFER_BYTES) say(`Looking through ${grouped(sizeBytes / 1e6)} MB for the columns' types…`);
    if (known) {
      const fields = await inferNewColumns(objects, files, this.#reading, known, this.#options.maxBadRows);
      if (fields.length > 0) say(describeInference({ fields, notes: [] }, "Adding these columns:"));
      return { fields: [...known.fields, ...fields] };
    }
    const inferred = await inferSchema(objects, files, this.#reading, this.#options.maxBadRows);
    if (inferred) say(describeInference(inferred));
    return inferred && { fields: inferred.fields };
  }
}

function programOf(spec: LoadSpec): Program {
  return { url: distUrl("load/pipeline.js").href, params: { spec: JSON.stringify(spec) } };
}
