import fc from "fast-check";
import { expect, test } from "vitest";
import { csv, type CsvOptions } from "weirflow";
import { read, rowsOf } from "./reading.ts";

/** The values of a column, beside an id, in a file with this delimiter. */
async function column(type: string, cells: readonly string[], options: CsvOptions = {}, rangeBytes?: number) {
  const { delimiter = "\t" } = options;
  const content = `id${delimiter}v\n${cells.map((cell) => `1${delimiter}"${cell}"\n`).join("")}`;
  const rows = await rowsOf(csv({ ...options, schema: `id:INT64,v:${type}` }), content, { rangeBytes });
  return rows.map((row) => (row as { v: unknown }).v);
}

test.for<[string, string[], unknown, CsvOptions?]>([
  ["BOOL", ["true", "TRUE", "Yes", "y", "T", "1", " on ", "WAHR"], true],
  ["BOOL", ["False", "NO", "n", "0"], false],
  ["INT64", ["1234567", "+1234567", "1,234,567", "1 234 567", "1'234'567", "12,34,567", "1234567.00"], 1234567],
  ["INT64", ["1,234"], 1234],
  ["FLOAT64", ["-1234.5", "-1,234.50", "(1,234.5)", "1234.5-", "-1.2345E3"], -1234.5],
  ["FLOAT64", ["1.234,5", "1234,5", "1\u00a0234,50"], 1234.5],
  ["FLOAT64", ["1.234"], 1.234],
  ["FLOAT64", ["1.234"], 1234, { decimalMark: "," }],
  ["NUMERIC", ["12.345.678.901.234.567,89"], "12345678901234567.89"],
  ["FLOAT64", ["", "N/A", " "], null, { nullValues: ["N/A"] }],
  [
    "DATE",
    [
      "2026-04-03",
      "2026/4/3",
      "20260403",
      "3 April 2026",
      "03-Apr-2026",
      "Friday, April 3rd, 2026",
      "03.04.2026",
      "2026-04-03 00:00:00",
    ],
    "2026-04-03",
  ],
  ["DATE", ["03/04/2026", "3-4-2026", "3/4/26"], "2026-03-04", { dateOrder: "MDY", centuryStart: 1970 }],
  ["DATE", ["04/04/2026"], "2026-04-04"],
  ["TIME", ["15:04:00", "15:04", "3:04 PM", "3:04:00pm"], "15:04:00"],
  ["TIME", ["12:00 AM", "12 a.m."], "00:00:00"],
  [
    "DATETIME",
    ["2026-04-13 15:04", "13/04/2026 3:04 PM", "Apr 13, 2026, 3:04:00 PM", "20260413T150400"],
    "2026-04-13T15:04:00",
  ],
  [
    "TIMESTAMP",
    [
      "2026-04-13T15:04:00Z",
      "2026-04-13 15:04:00 UTC",
      "2026-04-13 17:04:00+0200",
      "Mon, 13 Apr 2026 15:04:00 GMT",
      "2026-04-13 15:04",
    ],
    "2026-04-13T15:04:00.000000Z",
  ],
  [
    "TIMESTAMP",
    ["2026-04-13 17:04:00.000006", "2026-04-13T15:04:00,000006Z"],
    "2026-04-13T15:04:00.000006Z",
    { timeZone: "Europe/Paris" },
  ],
])("%s %j", async ([type, cells, value, options]) => {
  expect(await column(type, cells, options)).toEqual(cells.map(() => value));
});

test.for<[string, string[], RegExp, CsvOptions?]>([
  ["DATE", ["03/04/2026"], /"03\/04\/2026" is ambiguous.*dateOrder/],
  ["DATE", ["13/04/2026", "04/13/2026"], /line 3.*not a date in the order DMY/],
  ["DATE", ["13/04/26"], /two digits.*centuryStart/],
  ["DATE", ["30 Feb 2026"], /"30 Feb 2026" was read as "2026-02-30", which is not a DATE/],
  ["DATE", ["2026-04-03 10:00"], /not a DATE/],
  ["FLOAT64", ["1,234"], /ambiguous: it may be 1234 or 1.234.*decimalMark/],
  ["FLOAT64", ["1.234"], /ambiguous.*decimalMark/, { delimiter: ";" }],
  ["FLOAT64", ["1.5", "2,5"], /line 3.*decimal mark is a comma/],
  ["FLOAT64", ["0x10"], /not a number/],
  ["FLOAT64", ["12,34,5"], /not a number/],
  ["INT64", ["1.234"], /not a whole number|ambiguous/, { delimiter: "," }],
  ["INT64", ["1.5"], /not a whole number/],
  ["TIMESTAMP", ["2026-10-25 02:30"], /happens twice/, { timeZone: "Europe/Paris" }],
  ["TIMESTAMP", ["2026-03-29 02:30"], /never happens/, { timeZone: "Europe/Paris" }],
  ["TIMESTAMP", ["2026-02-30 02:30"], /not a TIMESTAMP/, { timeZone: "Europe/Paris" }],
  ["TIMESTAMP", ["2026-01-02 03:04:05.123456789"], /not a TIMESTAMP/],
])("%s %j is refused", async ([type, cells, reason, options]) => {
  await expect(column(type, cells, options)).rejects.toThrow(reason);
});

test("a value in the last split settles the first", async () => {
  const filler = Array<string>(50);
  expect((await column("DATE", [...filler.fill("03/04/2026"), "04/25/2026"], {}, 40))[0]).toBe("2026-03-04");
  expect((await column("FLOAT64", [...filler.fill("1.234"), "0,5"], {}, 40))[0]).toBe(1234);
});

test("one column settles another, unless they disagree", async () => {
  const format = csv({ schema: "a:DATE,b:DATE,c:DATE" });
  expect(await rowsOf(format, "a,b,c\n03/04/2026,25/04/2026,\n")).toMatchObject([{ a: "2026-04-03" }]);
  expect((await read(format, "a,b,c\n03/04/2026,25/04/2026,04/25/2026\n")).rejected).toHaveLength(1);
});

test("a decimal is read as the nearest double", async () => {
  const decimals = fc.sample(fc.stringMatching(/^-?\d{1,12}\.\d{1,9}$/), { seed: 3, numRuns: 3000 });
  expect(await column("FLOAT64", decimals)).toEqual(decimals.map(Number));
});
