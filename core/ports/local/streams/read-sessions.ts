import { HOUR_MS } from "../../../base/time.ts";
import { rowMapper, selectFields } from "../../../bigquery/rows/row-mapping.ts";
import { avroRows } from "../../../bigquery/rows/avro.ts";
import { ByteBuffer } from "../../../formats/byte-buffer.ts";
import type { AvroBlock, ReadRequest, ReadSession } from "../../streams.ts";
import { type TableField, warehouseError } from "../../warehouse.ts";
import { translateGoogleSql } from "../googlesql/index.ts";
import { fieldsOf, sqlNameOf } from "../warehouse/catalogue.ts";
import { CATALOGUE_SCHEMA } from "../warehouse/database.ts";
import type { JobContext } from "../warehouse/job-context.ts";
import { readRows } from "../warehouse/read-rows.ts";

/** A copy of the rows that matched, which each stream reads a range of. */
interface Session {
  id: string;
  expiresAt: number;
  fields: TableField[];
  selectedFields?: string[];
  rows: number;
  rowsPerStream: number;
}

const SESSION_MS = 6 * HOUR_MS;
const MIN_ROWS_PER_STREAM = 1000;
const ROWS_PER_REPLY = 1000;
const ROWS_PER_PAGE = 20 * ROWS_PER_REPLY;
const AS_EXPORTED = { exported: { logicalTypes: true } };

const snapshotOf = (id: string): string => `"${CATALOGUE_SCHEMA}"."session-${id}"`;

/** As BigQuery does, gives a stand-in for each name that Avro cannot hold. */
const avroName = ({ name }: TableField, path: number[]): string =>
  /^[A-Za-z_]\w*$/.test(name) ? name : `_column_${path.at(-1)}`;

function withAvroNames(fields: TableField[]): TableField[] {
  return fields.map((field, i) => ({
    ...field,
    name: avroName(field, [i]),
    fields: field.fields && withAvroNames(field.fields),
  }));
}

export async function createReadSession(
  { catalogue, now, location }: JobContext,
  request: ReadRequest,
  id: string,
): Promise<ReadSession> {
  const { database } = catalogue;
  const { table: reference, selectedFields, rowRestriction, maxStreams } = request;
  for (const old of await database.records<Session>("read-session")) {
    if (old.expiresAt > now) continue;
    database.defer(`DROP TABLE ${snapshotOf(old.id)}`);
    database.deleteRecord("read-session", old.id);
  }
  const table = catalogue.get(reference);
  const fields = fieldsOf(table);
  const { avroSchema } = await avroRows({ fields: withAvroNames(selectFields(fields, selectedFields)) }, AS_EXPORTED);
  const options = {
    projectId: reference.projectId,
    getTable: async () => table.resource,
    tableSql: () => sqlNameOf(table),
  };
  const matching =
    rowRestriction && (await translateGoogleSql(`SELECT * FROM source.data WHERE ${rowRestriction}`, options)).sql;
  await database.run(`CREATE TABLE ${snapshotOf(id)} AS ${matching || `FROM ${sqlNameOf(table)}`}`);

  const rows = await database.count(`SELECT count(*) FROM ${snapshotOf(id)}`);
  const rowsPerStream = Math.max(Math.ceil(rows / maxStreams), MIN_ROWS_PER_STREAM);
  database.addRecord("read-session", id, {
    id,
    expiresAt: now + SESSION_MS,
    fields,
    selectedFields,
    rows,
    rowsPerStream,
  } satisfies Session);
  const name = `projects/${request.billingProjectId}/locations/${location}/sessions/${id}`;
  return {
    avroSchema: JSON.stringify(avroSchema),
    streams: Array.from({ length: Math.ceil(rows / rowsPerStream) }, (_, i) => `${name}/streams/${i}`),
  };
}

export async function readSessionRows(
  { catalogue: { database }, now }: JobContext,
  stream: string,
  offset: number,
): Promise<AvroBlock[]> {
  const [, id = "", index] = /\/sessions\/(\w+)\/streams\/(\d+)$/.exec(stream) ?? [];
  const [session] = await database.records<Session>("read-session", id);
  if (!session || session.expiresAt <= now) throw warehouseError("notFound", `Not found: stream ${stream}`);
  const limit = Math.max(Math.min(session.rowsPerStream - offset, ROWS_PER_PAGE), 0);
  const start = Number(index) * session.rowsPerStream + offset;
  const printed = await readRows(database, session.fields, `(FROM ${snapshotOf(id)} LIMIT ${limit} OFFSET ${start})`);

  const selected = selectFields(session.fields, session.selectedFields);
  const fields = withAvroNames(selected);
  const select = rowMapper(selected, {}, { to: avroName });
  const avro = await avroRows({ fields }, AS_EXPORTED);
  const out = new ByteBuffer();
  const replies: AvroBlock[] = [];
  while (printed.length > 0) {
    const rows = printed.splice(0, ROWS_PER_REPLY);
    for (const row of rows) avro.encode(select(row), out);
    replies.push({ bytes: out.take(), rowCount: rows.length });
  }
  return replies;
}
