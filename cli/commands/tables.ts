// The commands that read the warehouse: `rows`, `tables` and `query`.
import { messageOf, WeirflowError } from "../../core/base/errors.ts";
import { parseTableSpec, tableName } from "../../core/bigquery/destinations/table-spec.ts";
import { encodeJson } from "../../core/formats/json/encode.ts";
import type { RowPage, TableReference, Warehouse } from "../../core/ports/warehouse.ts";
import type { PlaceOptions } from "../options.ts";
import { aligned, grouped, jsonArray, printAll, say } from "../terminal/output.ts";
import { withWarehouse } from "./place.ts";

const PAGE_ROWS = 20_000;

const jsonLines = ({ rows }: RowPage): string => rows.map((row) => `${encodeJson(row)}\n`).join("");

export async function rows(spec: string, options: PlaceOptions & { limit?: number }): Promise<void> {
  await withWarehouse(options, async (warehouse, projectId) => {
    const table = tableOf(spec, projectId);
    if (!(await warehouse.getTable({ ...table, tableId: table.tableId.split("$")[0] })))
      throw new WeirflowError(
        "failed",
        `There is no table ${tableName(table)}. "weirflow tables" lists those there are.`,
      );
    await printAll(pagesOf(warehouse, table, options.limit ?? Infinity));
  });
}

function tableOf(spec: string, projectId: string): TableReference {
  try {
    return parseTableSpec(spec, projectId);
  } catch (cause) {
    throw new WeirflowError("usage", messageOf(cause), { cause });
  }
}

async function* pagesOf(warehouse: Warehouse, table: TableReference, limit: number): AsyncGenerator<string> {
  let pageToken: string | undefined;
  do {
    const page = await warehouse.listRows(table, { pageToken, maxResults: Math.min(limit, PAGE_ROWS) });
    yield jsonLines(page);
    limit -= page.rows.length;
    pageToken = page.pageToken;
  } while (pageToken && limit > 0);
}

export async function tables(options: PlaceOptions & { json?: boolean }): Promise<void> {
  const found = await withWarehouse(options, (warehouse, projectId) =>
    warehouse.listTables(projectId, { withOtherProjects: true }),
  );
  if (options.json) return printAll(jsonArray(found));
  if (found.length === 0) return say("There are no tables.");
  const lines = found.map(({ tableReference, numRows, schema }) => [
    tableName(tableReference),
    numRows === undefined ? "" : grouped(Number(numRows)),
    (schema?.fields ?? []).map(({ name, type }) => `${name}:${type}`).join(","),
  ]);
  await printAll(aligned([["table", "rows", "columns"], ...lines]));
}

export async function query(sql: string, options: PlaceOptions & { json?: boolean }): Promise<void> {
  const page = await withWarehouse(options, (warehouse, projectId) => warehouse.query(projectId, sql));
  const names = page.schema.fields.map(({ name }) => name);
  const cell = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value ?? null));
  const lines = page.rows.map((row) => names.map((name) => cell(row[name])));
  await printAll(options.json ? jsonArray(page.rows) : aligned([names, ...lines]));
  if (page.pageToken) say(`Only the first ${grouped(page.rows.length)} rows are shown.`);
}
