import { expect, test } from "vitest";
import { loadOptions } from "../../../core/bigquery/file-loads/load-options.ts";
import { parseSchema } from "../../../core/bigquery/schema/schema.ts";
import { localSettings } from "../../../functions/host/in-process.ts";
import type { Batch } from "../../../functions/load-job/file-loads/batch.ts";
import { tempTableLevels } from "../../../functions/load-job/file-loads/temp-tables.ts";
import { reference, schema } from "./project.ts";

test.each([
  [1200, "d.t", [1200]],
  [2401, "d.t", [2401, 3]],
  [2401, "d.t$20260102", [2401, 3, 1]],
])("%i loads into %s are gathered in levels of %j, each table once", (loads, table, sizes) => {
  const files = Array.from({ length: loads }, (_, i) => ({ staged: `${i}.json`, sizeBytes: 1, rows: 1 }));
  const target = { table: reference(table), options: loadOptions({ maxFilesPerPartition: 1 }) };
  const batch = {
    id: "b",
    round: 0,
    route: "copy",
    target,
    schema: parseSchema(schema),
    groups: [{ parts: [{ files }] }],
  };
  const levels = tempTableLevels(localSettings("test"), batch as Batch);
  expect(levels.map((level) => level.length)).toEqual(sizes);
  for (const [i, level] of levels.slice(1).entries())
    expect(level.flatMap(({ configuration }) => configuration.copy!.sourceTables)).toEqual(
      levels[i].map((temp) => temp.table),
    );
});
