import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { json, jsonl, lines } from "weirflow";
import { dataFile, needsData } from "../../support/shared-data.ts";
import { endlessFile, read, rowsOf } from "./reading.ts";

const encode = jsonl().openEncoder();

describe("jsonl", () => {
  test("rounds no number", async () => {
    const content =
      '{"a":9007199254740993,"b":[-12345678901234567890],"c":0.30000000000000004,"d":1.00000000000000000001,"e":1e999,"f":"9007199254740993"}';
    expect(await rowsOf(jsonl(), content)).toEqual([
      {
        a: 9007199254740993n,
        b: [-12345678901234567890n],
        c: 0.1 + 0.2,
        d: "1.00000000000000000001",
        e: "1e999",
        f: "9007199254740993",
      },
    ]);
  });

  test("with a schema, types the rows and keeps the fields that it lacks", async () => {
    const schema = [
      { name: "id", type: "BIGINT" },
      { name: "price", type: "BIGNUMERIC" },
      { name: "buyer", type: "RECORD", fields: [{ name: "first_seen", type: "DATE" }] },
      { name: "constructor", type: "STRING", mode: "REPEATED" },
    ] as const;
    const content = '{"ID":1,"price":0.10000000000000001,"buyer":{"First Seen":"2 Jan 2026","vip":true},"new.field":1}';
    expect(await rowsOf(jsonl({ schema }), content)).toEqual([
      {
        id: 1n,
        price: "0.10000000000000001",
        buyer: { first_seen: "2026-01-02", vip: true },
        constructor: [],
        new_field: 1,
      },
    ]);
  });

  test("a bad line is rejected with its number, and can be read again", async () => {
    const deep = "[".repeat(101) + "]".repeat(101);
    const found = await read(
      jsonl({ schema: "a:INT64" }),
      `\uFEFF{"a":1}\r\n\r\n{"a":\n{"a":"x"}\n[1]\n${deep}\n{"a":2}`,
    );
    expect(found.lines).toEqual([1, 7]);
    expect(found.rejected.map(({ line, reason }) => `${line} ${reason}`)).toEqual(
      [/^3 .*not valid JSON/, /^4 column "a"/, /^5 .*needs an object/, /^6 .*limit of 100 levels/].map((reason) =>
        expect.stringMatching(reason),
      ),
    );
    expect(jsonl({ schema: "a:STRING" }).reread!(found.rejected[1].raw, undefined)).toEqual({ a: "x" });
  });

  test("writes what JSON.stringify loses, and refuses what has no form", () => {
    const row = {
      big: 2n ** 64n,
      at: new Date(0),
      bytes: Buffer.of(1),
      odd: [NaN, -Infinity, -0],
      set: new Set([1]),
      map: new Map([["k", 1]]),
      pairs: new Map([[1, 2]]),
      lazy: [1].values(),
      gone: undefined,
    };
    expect(encode(row)).toBe(
      '{"big":18446744073709551616,"at":"1970-01-01T00:00:00.000Z","bytes":"AQ==","odd":["NaN","-Infinity",-0],"set":[1],"map":{"k":1},"pairs":[[1,2]],"lazy":[1]}\n',
    );
    const loop: Record<string, unknown> = {};
    loop.self = loop;
    for (const value of [() => 1, Promise.resolve(), new Date(NaN), new Error("x"), loop])
      expect(() => encode({ value })).toThrow(/no form in JSON|holds itself/);
  });

  test("writes any JSON value as JSON.stringify does, also once its shape is compiled", () => {
    const number = fc.oneof(
      fc.maxSafeInteger(),
      fc.integer().map((cents) => cents / 100),
      fc.double({ noNaN: true, noDefaultInfinity: true }),
    );
    const row = fc.record(
      {
        'né"': fc.oneof(fc.jsonValue({ stringUnit: "binary" }), number),
        n: number,
        s: fc.string({ unit: "binary", maxLength: 90 }),
      },
      { noNullPrototype: true },
    );
    const withoutMinusZero = (value: unknown) => JSON.parse(JSON.stringify(value));
    fc.assert(
      fc.property(row.map(withoutMinusZero), (value) => void expect(encode(value)).toBe(`${JSON.stringify(value)}\n`)),
      { seed: 5, numRuns: 2000 },
    );
  });
});

describe("json", () => {
  test("any array reads back equal at any split size, with the line of each item", async () => {
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.jsonValue({ stringUnit: "grapheme" })),
        fc.boolean(),
        fc.boolean(),
        fc.integer({ min: 1, max: 99 }),
        async (values, isPretty, isWrapped, rangeBytes) => {
          const items = values.map((value) => JSON.stringify(value, undefined, isPretty ? 1 : 0));
          const array = `[${items.join(isPretty ? ",\n" : ",")}]`;
          const content = isWrapped ? `{"rows":"[","data":{"n":[1],"rows":${array},"z":{}},"more":1}` : array;
          const found = await read(json({ path: isWrapped ? "data.rows" : undefined }), content, { rangeBytes });
          expect(found.rows).toEqual(
            (await read(jsonl(), values.map((value) => JSON.stringify(value)).join("\n"))).rows,
          );
          expect(found.lines).toEqual(
            items.map((_, i) => (isPretty && i > 0 ? items.slice(0, i).join("\n").split("\n").length + 1 : 1)),
          );
        },
      ),
      { seed: 9, numRuns: 300 },
    );
  });

  test("objects at the top are rows", async () => {
    expect(await rowsOf(json(), '{\n "a": 1\n}\n{"a": [2]}\n')).toEqual([{ a: 1 }, { a: [2] }]);
  });

  test("GeoJSON gives its features, across invocations", async (context) => {
    needsData(context);
    const content = dataFile("vega/earthquakes.json");
    const { rows, reads } = await read(json(), content, { isInterrupted: true });
    expect(reads).toBeGreaterThan(10);
    expect(rows).toEqual(JSON.parse(String(content)).features);
  });

  test.for([
    ['[{"a":1},{"a"', /cut short/],
    ['[{"a":1}', /cut short/],
    ['[{"a":1}\n{"a":2}]', /line 2 has/],
    ["[1,,2]", /line 1 has/],
  ] as const)("%s is a bad file", async ([content, message]) => {
    await expect(read(json(), content)).rejects.toThrow(message);
  });

  test("a path that leads nowhere is named", async () => {
    await expect(read(json({ path: "rows" }), '{"items":[1]}')).rejects.toThrow(/no array at "rows"/);
  });
});

describe("lines", () => {
  test("any text gives the same lines at any split size", async () => {
    await fc.assert(
      fc.asyncProperty(
        fc.string({ unit: fc.constantFrom(..."a 😀\r\n"), size: "medium" }),
        fc.integer({ min: 1, max: 9 }),
        async (text, rangeBytes) => {
          const expected = text.split(/\r\n?|\n/);
          if (expected.at(-1) === "") expected.pop();
          expect(await read(lines(), text, { rangeBytes })).toMatchObject({
            rows: expected,
            lines: expected.map((_, i) => i + 1),
          });
        },
      ),
      { seed: 1, numRuns: 300 },
    );
  });

  test.for([{ name: "a.txt.gz" }, { contentEncoding: "gzip" }, { name: "a.gz", contentEncoding: "gzip" }])(
    "gzip is unpacked once: %j",
    async (options) => {
      expect(await rowsOf(lines(), Buffer.concat([gzipSync("a\n"), gzipSync("b\n")]), options)).toEqual(["a", "b"]);
    },
  );

  test("gzip that is cut short is a bad file", async () => {
    const content = gzipSync("a\n".repeat(99_999)).subarray(0, -9);
    await expect(read(lines(), content, { name: "a.gz" })).rejects.toMatchObject({
      code: "bad-file",
      message: expect.stringMatching(/cut short/),
    });
  });

  test.for([lines, jsonl, json])("an endless row is refused early", async (format) => {
    const file = endlessFile("[", "[");
    await expect(read(format(), file)).rejects.toThrow(/limit of 32 MiB/);
    expect(file.bytesRead).toBeLessThan(40 * 2 ** 20);
  });
});
