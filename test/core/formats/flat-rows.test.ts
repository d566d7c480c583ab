import fc from "fast-check";
import { expect, test } from "vitest";
import { fromFiles, jsonl } from "weirflow";
import { valuesOf } from "weirflow/testing";

const read = (lines: string[]) =>
  valuesOf((p) => p.read(fromFiles("gs://in/a", jsonl())), { files: { "gs://in/a": lines.join("\n") } });

test("lines with the same keys are read as JSON.parse reads them, whatever their values", async () => {
  const value = fc.oneof(
    fc.string(),
    fc.string({ unit: "grapheme" }),
    fc.integer(),
    fc.integer().map((n) => n / 100),
    fc.constantFrom(null, true, false, [1]),
  );
  const keys = ["a.b", "__proto__", 'q"(', "é"];
  const lines = fc
    .sample(fc.tuple(value, value, value, value), { seed: 1, numRuns: 500 })
    .map((values) => `{${keys.map((key, i) => `${JSON.stringify(key)}:${JSON.stringify(values[i])}`).join()}}`);
  const all = [
    `{${keys.map((key) => `${JSON.stringify(key)}: -0`).join(", ")}}`,
    ...lines,
    '{"aXb":1,"__proto__":1,"q\\"(":1,"é":1}',
  ];
  expect(await read(all)).toEqual(all.map((line) => JSON.parse(line)));
});

test("after a plain line, long numbers stay exact and bad JSON is still refused", async () => {
  expect(await read(['{"n":1}', '{"n":9007199254740993}', '{"n":1e2}'])).toEqual([
    { n: 1 },
    { n: 9007199254740993n },
    { n: 100 },
  ]);
  for (const bad of ['{"n":01}', '{"n":1.}', '{"n":"a\tb"}', '{"n":1}x'])
    await expect(read(['{"n":1}', bad, '{"n":2}'])).rejects.toThrow("line 2");
});
