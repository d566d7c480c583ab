import { preview } from "../../core/base/errors.ts";
import { isPlainObject } from "../../core/base/values.ts";
import { commonType } from "../../core/bigquery/schema/schema-changes.ts";
import { columnNameProblem, MAX_RECORD_DEPTH } from "../../core/bigquery/schema/schema.ts";
import { badFile } from "../../core/formats/bad-input.ts";
import { MAX_COLUMNS, TOO_WIDE } from "../../core/formats/limits.ts";
import { columnName, freeName, matchNames } from "../../core/formats/names.ts";
import type { SpellingOptions } from "../../core/formats/spelling/options.ts";
import type { TableField } from "../../core/ports/warehouse.ts";
import { ScalarGuess } from "../../core/formats/spelling/scalar-guess.ts";

/** An object with more keys than this, over all its rows, is a map and not a record. */
const MAX_NESTED_FIELDS = 1000;

/** How a format holds values: JSON has types, and XML has only text, with no way to mark a list of one. */
export type Notation = "json" | "xml";

/** What has been seen in one column, or in whole rows. Whatever has no one shape becomes JSON, which holds anything. */
export class ColumnGuess {
  readonly scalars: ScalarGuess;
  /** By name in lower case. */
  readonly members = new Map<string, ColumnGuess>();
  readonly #name: string;
  readonly #options: SpellingOptions;
  readonly #depth: number;
  #declared: TableField | undefined;
  #isList = false;
  #isSingle = false;
  #isRecord = false;
  #isShapeless = false;
  #lastRecord: unknown;

  constructor(options: SpellingOptions, name = "", depth = 0) {
    this.scalars = new ScalarGuess(options);
    this.#name = name;
    this.#options = options;
    this.#depth = depth;
  }

  add(value: unknown, notation: Notation): void {
    if (value === null || this.#isShapeless) return;
    if (!Array.isArray(value)) {
      this.#isSingle ||= notation === "json";
      return this.#addItem(value, notation);
    }
    this.#isList = true;
    for (const item of value) {
      if (item === null || (item === "" && notation === "xml") || Array.isArray(item)) this.#isShapeless = true;
      else this.#addItem(item, notation);
    }
  }

  /** The columns under a CSV header, which may spell those of an earlier file in another way. */
  membersFor(header: string[]): ColumnGuess[] {
    const known = [...this.members.values()];
    return matchNames(
      header,
      known.map((member) => member.#name),
    ).map(({ name, column }) => (column === undefined ? this.#member(name) : known[column]));
  }

  /** Takes the fields that an Avro or Parquet file declares. */
  declare(fields: TableField[]): void {
    this.membersFor(fields.map(({ name }) => name)).forEach((member, i) => {
      const [earlier, field] = [member.#declared, fields[i]];
      member.#declared = earlier ? widerField(earlier, field) : field;
    });
  }

  *all(): Generator<ColumnGuess> {
    yield this;
    for (const member of this.members.values()) yield* member.all();
  }

  /** A sentence for each column that one value has made STRING. */
  surprises(): string[] {
    return [...this.all()].flatMap((column) => {
      const { surprise } = column.scalars;
      return surprise === undefined ? [] : `${preview(column.#name)} is STRING because it holds ${preview(surprise)}.`;
    });
  }

  fields(): TableField[] {
    const members = [...this.members.values()];
    const plainNames = members.map((member) => columnName(member.#name));
    const uses = new Map<string, number>();
    for (const name of plainNames) uses.set(name.toLowerCase(), (uses.get(name.toLowerCase()) ?? 0) + 1);
    const taken = new Set<string>();
    return members.map((member, i) => {
      // "C++" and "C#" keep their own names, since a row may hold only one of them.
      const keepsName = uses.get(plainNames[i].toLowerCase())! > 1 && !columnNameProblem(member.#name);
      return member.#field(freeName(keepsName ? member.#name : plainNames[i], taken));
    });
  }

  #field(name: string): TableField {
    const isMixed = this.#isRecord ? !this.scalars.isEmpty || this.members.size === 0 : false;
    let field: TableField = { name, type: this.scalars.type, mode: this.#isList ? "REPEATED" : "NULLABLE" };
    if (this.#isShapeless || isMixed || (this.#isList && this.#isSingle))
      field = { name, type: "JSON", mode: "NULLABLE" };
    else if (this.#isRecord) field = { ...field, type: "RECORD", fields: this.fields() };
    else if (this.scalars.isEmpty && this.#declared) return { ...this.#declared, name };
    return this.#declared ? widerField(field, this.#declared) : field;
  }

  #addItem(item: unknown, notation: Notation): void {
    if (!isPlainObject(item))
      return notation === "xml" ? this.scalars.addText(item as string) : this.scalars.addValue(item);
    this.#isRecord = true;
    if (this.#depth >= MAX_RECORD_DEPTH || (this.#depth > 0 && this.members.size > MAX_NESTED_FIELDS)) {
      this.#isShapeless = true;
      return this.members.clear();
    }
    for (const key in item) {
      let member = this.#member(key);
      // BigQuery's names ignore case, so the second of "id" and "ID" in one record gets a number.
      const isTwin = member.#name !== key && (Object.hasOwn(item, member.#name) || this.#isNamed(`${key}_2`));
      if (isTwin) member = this.#member(`${key}_2`);
      for (let count = 2; member.#lastRecord === item; count++) member = this.#member(`${key}_${count}`);
      member.#lastRecord = item;
      member.add(item[key], notation);
    }
  }

  #isNamed(name: string): boolean {
    const member = this.members.get(name.toLowerCase());
    return member !== undefined && member.#name === name;
  }

  #member(name: string): ColumnGuess {
    const key = name.toLowerCase();
    let member = this.members.get(key);
    if (member) return member;
    if (this.members.size >= MAX_COLUMNS) throw badFile(`It ${TOO_WIDE}`);
    this.members.set(key, (member = new ColumnGuess(this.#options, name, this.#depth + 1)));
    return member;
  }
}

/** A field for the values of both, where files disagree. */
function widerField(a: TableField, b: TableField): TableField {
  const { name } = a;
  if ((a.mode === "REPEATED") !== (b.mode === "REPEATED") || !a.fields !== !b.fields) return { name, type: "JSON" };
  if (a.fields && b.fields) {
    const fields = new Map(a.fields.map((field) => [field.name.toLowerCase(), field]));
    for (const field of b.fields)
      fields.set(field.name.toLowerCase(), widerField(fields.get(field.name.toLowerCase()) ?? field, field));
    return { ...a, fields: [...fields.values()] };
  }
  return { ...a, type: commonType(a.type, b.type) ?? (a.type === "JSON" || b.type === "JSON" ? "JSON" : "STRING") };
}
