import fc from "fast-check";
import { expect, test } from "vitest";
import { json } from "weirflow";
import { endlessFile, fileOf, read, rowsOf } from "./reading.ts";

/** A file that arrives in chunks of this size, so that their edges fall everywhere. */
function inChunks(text: string, size: number) {
  const bytes = Buffer.from(text);
  return {
    ...fileOf(bytes),
    async *read(start = 0, end = bytes.length) {
      for (let at = start; at < Math.min(end, bytes.length); at += size)
        yield bytes.subarray(at, Math.min(at + size, end));
    },
  };
}

const awkward = fc.string({ unit: fc.constantFrom(...'"\\[]{},: \n\ré😀a'), maxLength: 6 });
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    awkward,
    fc.constantFrom(null, true, -12.5, 100),
    fc.array(tie("value"), { maxLength: 3 }),
    fc.dictionary(awkward, tie("value"), { maxKeys: 3, noNullPrototype: true }),
  ),
}));
const documents = fc
  .record({
    rows: fc.array(value, { maxLength: 6 }),
    other: value,
    isWrapped: fc.boolean(),
    mark: fc.constantFrom("", "\uFEFF"),
    newline: fc.constantFrom("\n", "\r\n", "\r"),
  })
  .map(({ rows, other, isWrapped, mark, newline }) => {
    const array = `[${rows.map((row) => newline + JSON.stringify(row)).join(" ,")}${newline}]`;
    const sibling = JSON.stringify(other);
    const text = isWrapped ? `{"a":${sibling},"caf\\u00e9" : {"rows":${array},"b":${sibling}}}` : array;
    return { rows, text: mark + text, format: json({ path: isWrapped ? "café.rows" : undefined }) };
  });
const sizes = fc.integer({ min: 1, max: 9 });

test("any array gives its items and their lines, however it is chunked, split and interrupted", async () => {
  const property = fc.asyncProperty(documents, sizes, sizes, async ({ rows, text, format }, size, rangeBytes) => {
    for (const options of [{}, { rangeBytes }, { isInterrupted: true }]) {
      const result = await read(format, inChunks(text, size), options);
      expect([result.rows, result.lines, result.rejected]).toEqual([rows, rows.map((_, i) => i + 2), []]);
    }
  });
  await fc.assert(property, { seed: 7, numRuns: 300 });
});

test("a document that is cut short anywhere is a bad file", async () => {
  const property = fc.asyncProperty(documents, sizes, fc.nat(), async ({ text, format }, size, cut) => {
    const short = text.slice(0, 2 + (cut % (text.length - 2)));
    await expect(read(format, inChunks(short, size), { rangeBytes: size })).rejects.toThrow(/not valid JSON/);
  });
  await fc.assert(property, { seed: 7, numRuns: 300 });
});

test("a comma after the last item changes nothing, and any other stray one is refused", async () => {
  expect(await rowsOf(json(), '[{"a":1},\n]')).toEqual([{ a: 1 }]);
  for (const text of ["[,1]", "[1,,2]", "[1 2]", "[1],", "[1}"])
    await expect(read(json(), text)).rejects.toThrow(/not valid JSON: line 1/);
  await expect(read(json({ path: "a" }), '{"a" [1]}')).rejects.toThrow(/line 1 has/);
});

test("a bad item costs only itself, wherever the chunks end", async () => {
  const bad = ['{"a":NaN}', "-Infinity", "007", '{"a":{"b":"x\ny"},"c":"\\t"}', "{'a':[{}]}", '{"a":1 "b":2}'];
  const text = `// Exported\n[${bad.join(",\n")}, /* last */\n{"id":9007199254740993}]`;
  for (let size = 1; size < 12; size++) {
    const { rows, lines, rejected } = await read(json(), inChunks(text, size), { rangeBytes: size });
    expect([rows, lines]).toEqual([[{ id: 9007199254740993n }], [9]]);
    expect(rejected.map(({ raw }) => raw)).toEqual(bad);
  }
});

test("GeoJSON gives its features whatever the order of its keys", async () => {
  const feature = { geometry: null, properties: {}, type: "Feature" };
  const crs = { properties: { name: "CRS84" }, type: "name" };
  for (const collection of [
    { features: [feature], type: "FeatureCollection" },
    { crs, type: "FeatureCollection", features: [feature] },
  ])
    expect(await rowsOf(json(), JSON.stringify(collection, undefined, 2))).toEqual([feature]);
  for (const other of [{ features: [{ name: "roof" }] }, { area: { type: "FeatureCollection", features: [feature] } }])
    expect(await rowsOf(json(), JSON.stringify(other))).toEqual([other]);
});

test("an endless object around the rows is refused early, with the option that reads it", async () => {
  const file = endlessFile('{"data":[', '"abcde",');
  await expect(read(json(), file)).rejects.toThrow(/limit of 32 MiB.*--path/);
  expect(file.bytesRead).toBeLessThan(40 * 2 ** 20);
});
