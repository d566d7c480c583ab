import { BadValueError } from "../base/errors.ts";
import type { TableField } from "../ports/warehouse.ts";

/** Turns any lossless form of a column's value into the form that pipelines see, or throws a `BadValueError`. */
export function valueReader({ name, type, mode }: TableField): (value: unknown) => unknown {
  return (value) => {
    if (value === null || value === undefined) {
      if (mode === "REQUIRED") throw new BadValueError(name, value, "is missing, and the column is REQUIRED.");
      return null;
    }
    if (type === "BOOL") return value === true || value === "true";
    if (type !== "INT64" && type !== "FLOAT64") return value;
    const number = Number(value);
    if (type === "INT64" ? Number.isSafeInteger(number) : !Number.isNaN(number)) return number;
    throw new BadValueError(name, value, `is not ${type}.`);
  };
}
