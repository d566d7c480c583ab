import type * as Parser from "@polyglot-sql/sdk";

export interface TableUse {
  /** `dataset.table` or `project.dataset.table`. */
  table: string;
  isWritten: boolean;
}

interface Identifier {
  name: string;
}

interface TableNode {
  catalog?: Identifier | null;
  schema?: Identifier | null;
  name?: Identifier;
  alias?: Identifier | null;
}

/** Below these, a table is only read. */
const READING = new Set(["select", "using", "from", "from_clause", "joins"]);

/** The tables in datasets that some SQL names, or undefined if it cannot be parsed. */
export function tablesIn(sql: string, { Dialect, parse }: typeof Parser): TableUse[] | undefined {
  const standard = sql
    // The tables that `afterLoad` fills in are granted already.
    .replace(/\{\{\w+\}\}/g, "given_table")
    // The parser knows neither legacy SQL's [project:dataset.table] nor an INSERT without INTO.
    .replace(/\b(from|join)\s*\[([\w-]+:)?(\w+\.[\w$-]+)\]/gi, "$1 `$2$3`")
    .replace(/\binsert\s+(?=`|[\w-]+\.)/gi, "INSERT INTO ");
  const parsed = parse(standard, Dialect.BigQuery);
  if (!parsed.success) return undefined;
  const uses: TableUse[] = [];
  const aliases = new Set<string | undefined>();
  const visit = (node: unknown, isWritten: boolean): void => {
    if (typeof node !== "object" || node === null) return;
    const { catalog, schema, name, alias } = node as TableNode;
    if ("schema" in node && name?.name) {
      const table = [catalog, schema, name].flatMap((part) => part?.name ?? []).join(".");
      // `FROM orders o, o.items` unnests a column.
      if (table.includes(".") && !aliases.has(table.split(".")[0])) uses.push({ table, isWritten });
      aliases.add(alias?.name);
    }
    for (const [key, child] of Object.entries(node)) visit(child, isWritten && !READING.has(key));
  };
  visit(parsed.ast, true);
  return uses;
}
