import { duckdbIdentifier } from "../../duckdb-names.ts";
import type { QueryParameter, TableField } from "../../warehouse.ts";
import { type Ordering, pathOf, type Relation, sortKey, translateExpression } from "./expressions.ts";
import { callScalar } from "./functions.ts";
import { type Column, findColumn, type Scope } from "./scope.ts";
import {
  type Identifier,
  invalidQuery,
  kindOf,
  partsOf,
  sameName,
  spoken,
  type Syntax,
  unsupported,
} from "./syntax.ts";
import { coerce, ofField, type Typed, unify } from "./types.ts";

export interface Catalog {
  parameters: QueryParameter[];
  /** DuckDB's name for a table, and its columns. */
  table(path: string): { sql: string; fields: TableField[] };
}

interface Clause {
  this: Syntax;
}

interface Ending {
  with: { ctes: { alias: Identifier; this: Syntax }[] } | null;
  order_by: { expressions: Ordering[] } | null;
  limit: Clause | Syntax | null;
  offset: Clause | Syntax | null;
}

interface Select extends Ending {
  expressions: Syntax[];
  distinct: boolean;
  from: { expressions: Syntax[] } | null;
  joins: Join[];
  where_clause: Clause | null;
  group_by: { expressions: Syntax[] } | null;
  having: Clause | null;
}

interface SetOperation extends Ending {
  left: Syntax;
  right: Syntax;
  all: boolean;
  distinct: boolean;
}

interface Join {
  this: Syntax;
  kind: string;
  on?: Syntax | null;
  using?: Identifier[];
  use_inner_keyword?: boolean;
  use_outer_keyword?: boolean;
}

export interface TableName {
  name: Identifier;
  schema: Identifier | null;
  catalog: Identifier | null;
  alias: Identifier | null;
}

const ENDING = ["with", "order_by", "limit", "offset"] as const;
const JOINS = ["Inner", "Left", "Right", "Full", "Cross"];

export function tablePath({ catalog, schema, name }: TableName): string {
  return [catalog, schema, name].flatMap((part) => part?.name ?? []).join(".");
}

/** Translates the relational part of a query: its tables, joins, grouping and order. */
export class QueryTranslator {
  readonly #catalog: Catalog;
  /** The WITH queries in force, innermost last. Each is written out where it is used. */
  #named: { name: string; relation: Relation }[] = [];
  #aliases = 0;

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
  }

  query(node: Syntax, outer?: Scope): Relation {
    const kind = kindOf(node);
    if (kind === "subquery" || kind === "paren")
      return this.query(partsOf<Clause>(node[kind], "a query in brackets", "this").this, outer);
    if (!["select", "union", "intersect", "except"].includes(kind)) throw unsupported(spoken(kind));
    const named = this.#named;
    const { with: definitions } = node[kind] as Ending;
    for (const definition of definitions
      ? partsOf<NonNullable<Ending["with"]>>(definitions, "WITH", "ctes").ctes
      : []) {
      const { alias, this: query } = partsOf<typeof definition>(definition, "WITH", "alias", "this");
      this.#named = [...this.#named, { name: alias.name, relation: this.query(query) }];
    }
    const relation = kind === "select" ? this.#select(node.select, outer) : this.#setOperation(kind, node[kind], outer);
    this.#named = named;
    return relation;
  }

  expression(node: Syntax, scope: Scope): Typed {
    const { parameters } = this.#catalog;
    return translateExpression(node, { scope, parameters, subquery: (query, outer) => this.query(query, outer) });
  }

  #select(node: unknown, outer: Scope | undefined): Relation {
    const clauses = [
      "expressions",
      "distinct",
      "from",
      "joins",
      "where_clause",
      "group_by",
      "having",
      ...ENDING,
    ] as const;
    const select = partsOf<Select>(node, "SELECT", ...clauses);
    const { sql: from, scope } = this.#from(select, outer);
    const columns = select.expressions.flatMap((item) => this.#selected(item, scope));
    const withAliases = { ...scope, aliases: columns };
    const condition = (word: string, clause: Clause | null, names: Scope): string =>
      clause ? ` ${word} ${coerce(this.expression(clause.this, names), word, "BOOL").sql}` : "";
    const keys = partsOf<Select["group_by"] & object>(select.group_by, "GROUP BY", "expressions")?.expressions;
    const groupBy = keys?.map((key) => unify([this.#key(key, withAliases)], "GROUP BY")[0].sql);
    const sql =
      `SELECT ${select.distinct ? "DISTINCT " : ""}${selectList(columns)}${from}${condition("WHERE", select.where_clause, scope)}` +
      `${groupBy ? ` GROUP BY ${groupBy.join()}` : ""}${condition("HAVING", select.having, withAliases)}`;
    return { sql: sql + this.#ending(select, withAliases), columns };
  }

  #setOperation(kind: string, node: unknown, outer: Scope | undefined): Relation {
    const operation = partsOf<SetOperation>(node, kind, "left", "right", "all", "distinct", ...ENDING);
    const sides = [operation.left, operation.right].map((side) => this.#aliased(this.query(side, outer)));
    if (sides[0].columns.length !== sides[1].columns.length)
      throw invalidQuery(`The queries in ${spoken(kind)} have different numbers of columns.`);
    const unified = sides[0].columns.map((column, i) => unify([column, sides[1].columns[i]], spoken(kind)));
    const sql = sides
      .map((side, i) => `SELECT ${selectList(unified.map((pair) => pair[i]))} FROM ${side.sql}`)
      .join(` ${kind} ${operation.all ? "ALL " : ""}`);
    const all = this.#aliased({
      sql,
      columns: unified.map(([{ type }], i) => ({ type, sql: "", name: sides[0].columns[i].name })),
    });
    const ending = this.#ending(operation, { columns: all.columns, aliases: all.columns, tables: [] });
    return { sql: `SELECT ${selectList(all.columns)} FROM ${all.sql}${ending}`, columns: all.columns };
  }

  #ending({ order_by, limit, offset }: Ending, scope: Scope): string {
    const keys = order_by?.expressions.map((ordering) => sortKey(this.#key(ordering.this, scope), ordering));
    const count = (word: string, clause: Ending["limit"]): string => {
      if (!clause) return "";
      const node = "this" in clause ? partsOf<Clause>(clause, word, "this").this : clause;
      return ` ${word} ${coerce(this.expression(node, { columns: [], tables: [] }), word, "INT64").sql}`;
    };
    return `${keys ? ` ORDER BY ${keys.join()}` : ""}${count("LIMIT", limit)}${count("OFFSET", offset)}`;
  }

  /** A key of GROUP BY or ORDER BY, where a number is a position in the select list. */
  #key(node: Syntax, scope: Scope): Typed {
    const { literal } = node as { literal?: { literal_type: string; value: string } };
    if (literal?.literal_type !== "number") return this.expression(node, scope);
    const column = scope.aliases?.[Number(literal.value) - 1];
    if (!column) throw invalidQuery(`Column number ${literal.value} is out of range.`);
    return column;
  }

  #selected(item: Syntax, scope: Scope): Column[] {
    if (item.alias) {
      const { this: node, alias } = partsOf<{ this: Syntax; alias: Identifier }>(item.alias, "AS", "this", "alias");
      return [{ ...this.expression(node, scope), name: alias.name }];
    }
    if (!item.star) return [{ ...this.expression(item, scope), name: pathOf(item)?.at(-1)?.replace(/^@.*/, "") ?? "" }];
    const { table, except } = partsOf<{ table: Identifier | null; except: Identifier[] | null }>(
      item.star,
      "SELECT *",
      "table",
      "except",
    );
    const columns = table ? scope.tables.find(({ alias }) => sameName(alias, table.name))?.columns : scope.columns;
    if (!columns) throw unsupported(`${table!.name}.* on anything but a table`);
    const missing = except?.find(({ name }) => !columns.some((column) => sameName(column.name, name)));
    if (missing) throw invalidQuery(`Column ${missing.name} in SELECT * EXCEPT does not exist.`);
    return columns.filter((column) => !except?.some(({ name }) => sameName(column.name, name)));
  }

  #from({ from, joins }: Select, outer: Scope | undefined): { sql: string; scope: Scope } {
    let sql = "";
    let scope: Scope = { columns: [], tables: [], outer };
    const items: Join[] = [...(from?.expressions ?? []).map((item) => ({ this: item, kind: "Cross" })), ...joins];
    for (const item of items) {
      const join = partsOf<Join>(item, "JOIN", "this", "kind", "on", "using", "use_inner_keyword", "use_outer_keyword");
      const kind = join.kind === "Implicit" ? "Cross" : join.kind;
      if (!JOINS.includes(kind)) throw unsupported(`${spoken(kind)} JOIN`);
      const right = this.#fromItem(join.this, outer);
      const pairs = (join.using ?? []).map(({ name }) => {
        const pair = [scope.columns, right.columns].flatMap((columns) => findColumn(columns, name) ?? []);
        if (pair.length < 2) throw invalidQuery(`Column ${name} in USING is not on both sides of the join.`);
        return pair;
      });
      const shared = pairs.map((pair) => ({ ...callScalar("COALESCE", pair), name: pair[0].name }));
      const others = [...scope.columns, ...right.columns].filter((column) => !pairs.flat().includes(column));
      scope = { columns: [...shared, ...others], tables: [...scope.tables, right], outer };
      const tests = join.on ? [this.expression(join.on, scope)] : pairs.map((pair) => callScalar("=", pair));
      const on = tests.length > 0 ? ` ON ${tests.map((test) => coerce(test, "JOIN", "BOOL").sql).join(" AND ")}` : "";
      sql += sql === "" ? ` FROM ${right.sql}` : ` ${kind} JOIN ${right.sql}${on}`;
    }
    return { sql, scope };
  }

  #fromItem(node: Syntax, outer: Scope | undefined): Relation & { alias: string } {
    if (node.subquery) {
      const { this: query, alias } = partsOf<{ this: Syntax; alias: Identifier | null }>(
        node.subquery,
        "a subquery",
        "this",
        "alias",
      );
      return { ...this.#aliased(this.query(query, outer)), alias: alias?.name ?? "" };
    }
    if (!node.table) throw unsupported(`${spoken(kindOf((node.alias as Clause | undefined)?.this ?? node))} in FROM`);
    const table = partsOf<TableName>(node.table, "FROM", "schema", "catalog", "alias");
    const path = tablePath(table);
    const alias = table.alias?.name ?? path.split(".").at(-1)!;
    const named = this.#named.findLast(({ name }) => sameName(name, path));
    if (named) return { ...this.#aliased(named.relation), alias };
    const { sql, fields } = this.#catalog.table(path);
    const own = `t${this.#aliases++}`;
    const columns = fields.map((field) => ({
      ...ofField(`${own}.${duckdbIdentifier(field.name)}`, field),
      name: field.name,
    }));
    return { sql: `${sql} AS ${own}`, columns, alias };
  }

  /** A query as an item of FROM, with its columns as they are seen from outside. */
  #aliased({ sql, columns }: Relation): Relation {
    const own = `t${this.#aliases++}`;
    return {
      sql: `(${sql}) AS ${own}`,
      columns: columns.map((column, i) => ({ ...column, text: undefined, digits: undefined, sql: `${own}.c${i}` })),
    };
  }
}

function selectList(columns: Typed[]): string {
  return columns.map(({ sql }, i) => `${sql} AS c${i}`).join(", ");
}
