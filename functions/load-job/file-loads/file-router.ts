import { digest } from "../../../core/base/hash.ts";
import { earliest } from "../../../core/base/values.ts";
import { deliveryOf, type LoadItem, type VersionNotice } from "../../../core/bigquery/file-loads/load-items.ts";
import { tableName } from "../../../core/bigquery/destinations/table-spec.ts";
import type { TableReference } from "../../../core/ports/warehouse.ts";
import type { Step, Turn } from "../../../core/runtime/protocol/actor.ts";
import type { Delivery } from "../../../core/runtime/protocol/delivery.ts";
import { readRecords } from "../../../core/runtime/protocol/records.ts";
import { rowsIn } from "./batch.ts";
import { compareVersions, type FileVersion, versionOf } from "./versions.ts";

/** Bounds the entries that one commit creates. */
const MAX_DELIVERIES = 2000;

/** A file's newest version, and every table that any version has gone to. */
interface FileTables extends FileVersion {
  tables: TableReference[];
}

/**
 * Where a function picks the tables and files replace their earlier rows, each version of a file passes through here.
 * A table that has rows of an earlier version is told of the new one, even if none of its rows go there.
 */
export async function routeFiles<State>(
  turn: Turn<LoadItem | VersionNotice>,
): Promise<Step<State, LoadItem | VersionNotice>> {
  const { lane, attempt } = turn;
  const entries = await turn.inbox(MAX_DELIVERIES);
  const idOf = (uri: string): string => `file-tables~${digest(`${lane.key} ${uri}`)}`;
  const ids = [
    ...new Set(entries.flatMap(({ envelope: { origin } }) => (origin?.file ? [idOf(origin.file.uri)] : []))),
  ];
  const stored = await readRecords<FileTables>(attempt.runtime.documents, "runs", ids);
  const records = new Map(ids.map((id, i) => [id, stored[i].value]));
  const deliveries: Delivery[] = [];
  const taken: typeof entries = [];
  let rowsSuperseded = 0;

  for (const entry of entries) {
    const { origin } = entry.envelope;
    if (deliveries.length >= MAX_DELIVERIES && origin?.batch === undefined) break;
    taken.push(entry);
    const items = entry.data.filter((item) => "target" in item);
    if (origin?.file) {
      const id = idOf(origin.file.uri);
      const known = records.get(id);
      const age = known ? compareVersions(versionOf(origin), known) : 1;
      if (age < 0) {
        rowsSuperseded += rowsIn(items.flatMap((item) => item.files));
        continue;
      }
      const own = new Map(items.map(({ target }) => [tableName(target.table), target.table]));
      const others = known?.tables.filter((table) => !own.has(tableName(table))) ?? [];
      const { options } = entry.data.find((item) => "options" in item)!;
      if (age > 0) items.push(...others.map((table) => ({ target: { table, layout: {}, options }, files: [] })));
      records.set(id, { ...versionOf(origin), tables: [...others, ...own.values()] });
    }
    for (const item of items) deliveries.push({ ...deliveryOf(lane.key, item), origin });
  }
  const writes = ids.flatMap((id, i) =>
    records.get(id) === stored[i].value ? [] : [stored[i].replace(records.get(id)!)],
  );
  const outputHold = earliest(taken.map(({ fields }) => fields.hold));
  return { state: undefined, taken, deliveries, outputHold, writes, counts: { rowsSuperseded } };
}
