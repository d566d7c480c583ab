// The compiler makes these checks, when it reads this file.
import { expectTypeOf, test } from "vitest";
import { type FailedRow, type PCollection, pipeline, type RowOf, toBigQuery } from "weirflow";

const schema = "id:INT64:REQUIRED, big:BIGINT, tags:string:repeated, at:TIMESTAMP, raw:BYTES";

test("a literal schema gives rows their type, and any other a record of unknowns", () => {
  expectTypeOf<RowOf<typeof schema>>().toEqualTypeOf<{
    id: number;
    big: bigint | null;
    tags: string[];
    at: string | null;
    raw: Uint8Array | null;
  }>();
  expectTypeOf<RowOf<string>>().toEqualTypeOf<Record<string, unknown>>();
  expectTypeOf<RowOf<`${string}:INT64`>>().toEqualTypeOf<Record<string, unknown>>();
  expectTypeOf<RowOf<'[{"name": "id", "type": "INT64"}]'>>().toEqualTypeOf<Record<string, unknown>>();
});

test("a sink checks its elements against the schema", () => {
  pipeline("types", (p) => {
    const good = p.create([{ id: 1, at: new Date() }]);
    const misspelt = p.create([{ id: 1, tgas: ["a"] }]);
    expectTypeOf(good.write(toBigQuery("d.t", { schema })).failedRows).toEqualTypeOf<
      PCollection<FailedRow<{ id: number; at: Date }>>
    >();
    good.write(toBigQuery((row) => `d.t${row.id}`, { schema }));
    good.write(toBigQuery("d.t"));
    misspelt.write(toBigQuery("d.t", { schema, unknownFields: "add" }));
    misspelt.write(toBigQuery("d.t", { schema, unknownFields: { into: "rest" } }));
    misspelt.write(toBigQuery((row) => `d.${row.tgas[0]}`, { schema, row: ({ id, tgas }) => ({ id, tags: tgas }) }));
    misspelt.write(toBigQuery("d.t", { schema: () => schema }));
    p.create<Record<string, unknown>>([]).write(toBigQuery("d.t", { schema }));

    // @ts-expect-error A field has no column.
    misspelt.write(toBigQuery("d.t", { schema }));
    // @ts-expect-error The same, with a function that picks the table.
    misspelt.write(toBigQuery((row) => `d.t${row.id}`, { schema }));
    // @ts-expect-error The same, in what `row` gives.
    good.write(toBigQuery("d.t", { schema, row: ({ id }) => ({ id, tgas: ["a"] }) }));
    // @ts-expect-error The element has no such field.
    good.write(toBigQuery((row) => `d.t${row.di}`, { schema }));
    // @ts-expect-error A REQUIRED column is missing.
    p.create([{ big: 1n }]).write(toBigQuery("d.t", { schema }));
    // @ts-expect-error A value cannot fit its column.
    p.create([{ id: true }]).write(toBigQuery("d.t", { schema }));
  });
});
