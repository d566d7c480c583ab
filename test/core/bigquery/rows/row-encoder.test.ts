import fc from "fast-check";
import { expect, test } from "vitest";
import { encoderFor } from "../../../../core/bigquery/rows/row-encoder.ts";
import { parseSchema } from "../../../../core/bigquery/schema/schema.ts";
import { rowReader } from "../../../../core/bigquery/rows/values.ts";

const encode = (schema: string, row: unknown) => encoderFor(parseSchema(schema).fields)(row);

test("the compiled check takes and refuses just what the general reader does, and changes no value", () => {
  const { fields } = parseSchema(
    "s:STRING,i:INT64,f:FLOAT64,b:BOOL,n:NUMERIC,t:TIMESTAMP,list:INT64:REPEATED,größe:STRING",
  );
  const [read, write] = [rowReader(fields, { wideIntegers: true }), encoderFor(fields)];
  const scalar = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.constantFrom("\ud800", "true", "12", null),
    fc.double(),
    fc.integer(),
    fc.bigInt(),
    fc.boolean(),
    fc.date(),
  );
  const names = fc.constantFrom(...fields.map(({ name }) => name), "S", "stray");
  const outcome = (make: () => unknown) => {
    try {
      return make();
    } catch (error) {
      return (error as Error).name;
    }
  };
  const property = fc.property(
    fc.dictionary(names, fc.oneof(scalar, scalar, fc.array(scalar, { maxLength: 2 })), { maxKeys: 2 }),
    (row) => {
      expect(outcome(() => read(JSON.parse(write(row))))).toEqual(outcome(() => read(row)));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

test("a null in a JSON column is left out, wherever the column is", () => {
  expect([{}, { a: 1 }, { b: [2n ** 60n] }].map((row) => encode("a:JSON,b:JSON", row))).toEqual([
    "{}\n",
    '{"a":1}\n',
    '{"b":[1152921504606846976]}\n',
  ]);
});

test("columns may be named like the properties of every object, or be held in getters", () => {
  expect(encode("constructor:STRING,__proto__:INT64", JSON.parse('{"__proto__":1}'))).toBe(
    '{"constructor":null,"__proto__":1}\n',
  );
  class Order {
    id = 1;
    get twice() {
      return 2 * this.id;
    }
  }
  expect(encode("id:INT64,twice:INT64", new Order())).toBe('{"id":1,"twice":2}\n');
});

test.each([[null], ["text"], [[]], [new Map([["id", 1]])], [Promise.resolve({ id: 1 })]])(
  "%o is not a row",
  (value) => {
    expect(() => encode("id:INT64", value)).toThrow(/not an object with named fields/);
  },
);
