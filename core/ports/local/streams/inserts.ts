import { MINUTE_MS } from "../../../base/time.ts";
import { type InsertRow, type RowError, tablePath } from "../../streams.ts";
import { type TableReference, warehouseError } from "../../warehouse.ts";
import { fieldsOf } from "../warehouse/catalogue.ts";
import type { InTransaction, JobContext } from "../warehouse/job-context.ts";
import { splitDecorator } from "../warehouse/names.ts";
import { checkRequestSize, checkRows, showRows } from "./streamed-rows.ts";

/** Requests for one table that wait for the same transaction. */
interface Group {
  requests: InsertRow[][];
  replies: Promise<RowError[][]>;
}

const MAX_REQUEST_BYTES = 10_000_000;
const MAX_REQUEST_ROWS = 50_000;
const MAX_INSERT_ID_LENGTH = 128;

/** Streaming inserts. Requests are small and come many at once, so those that are waiting share a commit. */
export class LocalInserts {
  readonly #inTransaction: InTransaction;
  readonly #groups = new Map<string, Group>();
  /** When each insert ID was seen, oldest first. */
  readonly #seenAt = new Map<string, number>();

  constructor(inTransaction: InTransaction) {
    this.#inTransaction = inTransaction;
  }

  async insertAll(table: TableReference, rows: InsertRow[]): Promise<RowError[]> {
    if (rows.length === 0 || rows.length > MAX_REQUEST_ROWS)
      throw warehouseError("invalid", `A request takes 1 to ${MAX_REQUEST_ROWS} rows.`);
    if (rows.some(({ insertId }) => insertId.length > MAX_INSERT_ID_LENGTH))
      throw warehouseError("invalid", "An insert ID is too long.");
    checkRequestSize(
      rows.map(({ row }) => row),
      MAX_REQUEST_BYTES,
    );
    const group = this.#groups.get(tablePath(table)) ?? this.#openGroup(table);
    const place = group.requests.push(rows) - 1;
    return (await group.replies)[place];
  }

  #openGroup(table: TableReference): Group {
    const path = tablePath(table);
    const close = (): unknown => this.#groups.get(path) === group && this.#groups.delete(path);
    const replies = this.#inTransaction((context) => {
      close();
      return this.#insert(context, table, group.requests);
    });
    // The transaction may fail before it begins.
    const group: Group = { requests: [], replies: replies.finally(close) };
    this.#groups.set(path, group);
    return group;
  }

  async #insert(context: JobContext, table: TableReference, requests: InsertRow[][]): Promise<RowError[][]> {
    for (const [id, seenAt] of this.#seenAt) {
      if (seenAt > context.now - MINUTE_MS) break;
      this.#seenAt.delete(id);
    }
    const path = tablePath(table);
    const fields = fieldsOf(context.catalogue.get(splitDecorator(table).reference));
    const unseen = new Map<string, string>();
    const replies = requests.map((rows) => {
      const { lines, errors } = checkRows(
        fields,
        rows.map(({ row }) => row),
      );
      if (errors.length > 0) {
        const byIndex = new Map(errors.map((error) => [error.index, error]));
        return rows.map((_, index) => byIndex.get(index) ?? { index, reason: "stopped", message: "" });
      }
      rows.forEach(({ insertId }, i) => {
        const id = `${path} ${insertId}`;
        if (!this.#seenAt.has(id) && !unseen.has(id)) unseen.set(id, lines[i]);
      });
      return [];
    });
    await showRows(context, table, [...unseen.values()]);
    for (const id of unseen.keys()) this.#seenAt.set(id, context.now);
    return replies;
  }
}
