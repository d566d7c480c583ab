import { readdirSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, expectTypeOf, test } from "vitest";
import { csv, type CsvOptions } from "weirflow";
import { DATA, dataFile, needsData } from "../../support/shared-data.ts";
import { endlessFile, read, rowsOf } from "./reading.ts";

const schema = "id:INT64:REQUIRED,full_name:STRING,amount:FLOAT64";
const CLEAN = [
  { id: 1, full_name: "Zoë, A", amount: 1234.5 },
  { id: 2, full_name: null, amount: -2 },
];
const clean = 'id,full_name,amount\n1,"Zoë, A",1234.5\n2,,-2\n';
const utf16 = (text: string) => Buffer.from(`\uFEFF${text}`, "utf16le");

describe("a file as people save it gives the rows of a clean one", () => {
  test.for<[string, string | Uint8Array, CsvOptions<undefined>?]>([
    ["clean", clean],
    ["CRLF, with none at the end", clean.trimEnd().replaceAll("\n", "\r\n")],
    ["CR", clean.replaceAll("\n", "\r")],
    ["mixed line ends", 'id,full_name,amount\r1,"Zoë, A",1234.5\r\r\n2,,-2\n'],
    ["a byte order mark", `\uFEFF${clean}`],
    ["UTF-16", utf16(clean)],
    ["UTF-16, big end first", utf16(clean).swap16()],
    ["Windows-1252", Buffer.from(clean, "latin1"), { encoding: "windows-1252" }],
    ["semicolons and decimal commas", "id;full_name;amount\n1;Zoë, A;1.234,5\n2;;-2\n"],
    ["tabs", "id\tfull_name\tamount\n1\tZoë, A\t1,234.50\n2\t\t(2)\n"],
    ["bars", "id|full_name|amount\n1|Zoë, A|1 234.5\n2||−2\n"],
    ["a sep line", "sep=^\nid^full_name^amount\n1^Zoë, A^1234.5\n2^^-2\n"],
    ["empty rows", '\nid,full_name,amount\n\n1,"Zoë, A",1234.5\n,,\n  \n2,,-2\n\n'],
    ["a title", `Orders, by id\nExported 2026-01-02,,\n\n${clean}`],
    ["spaces", 'id , full_name , amount\n 1 , "Zoë, A" , 1234.5\n2 ,  ,-2 \n'],
    ["quotes on everything", '"id","full_name","amount"\n"1","Zoë, A","1234.5"\n"2",,"-2"\n'],
    ["other names in another order", 'AMOUNT ($),Full Name,Id\n1234.5,"Zoë, A",1\n-2,,2\n'],
    ["margins", ',id,full_name,amount,\n,1,"Zoë, A",1234.5,\n,2,,-2,\n'],
    ["a repeated header", clean.replace("2,,", "id,full_name,amount\n2,,")],
    ["one with a mark and quotes", clean.replace("2,,", '\uFEFF"id","full_name","amount"\r\n2,,')],
    ["one in another case", clean.replace("2,,", " ID , Full_Name , Amount,\n2,,")],
    ["no header", '1,"Zoë, A",1234.5\n2,,-2\n', { header: false }],
    ["short rows", 'id,amount,full_name\n1,1234.5,"Zoë, A"\n2,-2\n', { allowJaggedRows: true }],
  ])("%s", async ([, content, options]) => {
    expect(await rowsOf(csv({ ...options, schema }), content)).toEqual(CLEAN);
  });

  test.for([
    ["a title", "Sales report\na;b\n1;x\n2;y\n"],
    ["a title with a comma", "Sales, January\n\na;b\n1;x\n2;y\n"],
    ["a title as wide as the table", "Sales,\n,\na,b\n1,x\n2,y\n"],
  ])("without a schema: %s", async ([, content]) => {
    expect(await rowsOf(csv(), content)).toEqual([
      { a: "1", b: "x" },
      { a: "2", b: "y" },
    ]);
  });

  test("without a schema: lines with commas right above the header", async () => {
    expect(await rowsOf(csv(), "# Sales\n# Oslo, May\na,b,c\nx,y,3\n")).toEqual([{ a: "x", b: "y", c: "3" }]);
  });

  test("one column stays one, whatever it holds, and dates may be names", async () => {
    expect(await rowsOf(csv(), "tags\na|b\nc\nd;e;f\ng\n")).toEqual(
      ["a|b", "c", "d;e;f", "g"].map((tags) => ({ tags })),
    );
    expect(await rowsOf(csv(), "city,2026-01-01\nOslo,5\n")).toEqual([{ city: "Oslo", "2026-01-01": "5" }]);
  });

  test("every pair in csv-spectrum", async (context) => {
    needsData(context);
    const names = readdirSync(join(DATA, "csv-spectrum/csvs"));
    expect(names).toHaveLength(11);
    for (const name of names) {
      const expected = JSON.parse(String(dataFile(`csv-spectrum/json/${name.replace(".csv", ".json")}`)));
      expect(await rowsOf(csv(), dataFile(`csv-spectrum/csvs/${name}`)), name).toEqual(expected);
    }
  });

  test("Windows-1252 is not taken for Latin-1", async () => {
    expect(await rowsOf(csv({ encoding: "windows-1252" }), Buffer.from("a\n\x80\n", "latin1"))).toEqual([{ a: "€" }]);
  });
});

describe("cells", () => {
  test("a literal schema types the rows", async () => {
    const [row] = await rowsOf(csv({ schema }), clean);
    expectTypeOf(row).toEqualTypeOf<{ id: number; full_name: string | null; amount: number | null }>();
    expect(row.id).toBe(1);
  });

  test("quotes keep emptiness, spaces, line breaks and NULs, and lines are physical", async () => {
    const { rows, lines } = await read(
      csv({ schema: "a:STRING,n:INT64" }),
      'a,n\n"",""\n" x ",1\n"y\r\n\0z",2\n\n,3\n5" pipe,4',
    );
    expect(rows.map(({ a }) => a)).toEqual(["", " x ", "y\r\n\0z", null, '5" pipe']);
    expect(lines).toEqual([2, 3, 4, 7, 8]);
  });

  test("a column that the schema lacks stays in the row, unless it is to be ignored", async () => {
    const content = "id,Unit Price,id\n1,2.50,x\n";
    expect(await rowsOf(csv({ schema: "id:INT64" }), content)).toEqual([{ id: 1, Unit_Price: "2.50", id_2: "x" }]);
    expect(await rowsOf(csv({ schema: "id:INT64", ignoreUnknownValues: true }), content)).toEqual([{ id: 1 }]);
  });

  test("any header is only a name", async () => {
    const [row] = await rowsOf(csv(), '__proto__,"a""]; throw 1; //",a,a,,z\n1,2,3,4,5,6\n');
    expect(Object.keys(row).sort()).toEqual(["__proto__", "a", 'a"]; throw 1; //', "a_2", "column_5", "z"]);
  });

  test("lists, records and JSON are read from JSON", async () => {
    const content = 'tags,extra\n"[1,2]","{""a"":12345678901234567890}"\n,\n[3],\n';
    expect(await rowsOf(csv({ schema: "tags:INT64:REPEATED,extra:JSON" }), content)).toEqual([
      { tags: [1, 2], extra: { a: 12345678901234567890n } },
      { tags: [3], extra: null },
    ]);
  });
});

describe("exports that were joined end to end", () => {
  test("give the rows of each, at any split size", async () => {
    const content = "name,city\nAda,Oslo\nname,city\nname,Rome\n\uFEFFname,city\ncity,city\nname,city";
    for (let rangeBytes = 1; rangeBytes < 30; rangeBytes++) {
      const { rows, lines, rejected } = await read(csv(), content, { rangeBytes });
      expect(rows.map(({ name, city }) => `${name} ${city}`)).toEqual(["Ada Oslo", "name Rome", "city city"]);
      expect([lines, rejected]).toEqual([[2, 4, 6], []]);
    }
  });

  test.for(["Sales,\n", "Sales\n\n", "\uFEFFsep=,\n"])("each under %j give only their rows", async (title) => {
    expect(await rowsOf(csv(), `${title}a,b\nx,1\n${title}a,b\nSales,2\n`)).toEqual([
      { a: "x", b: "1" },
      { a: "Sales", b: "2" },
    ]);
  });

  test("a row that may be data is never lost", async () => {
    expect(await rowsOf(csv(), "word\na\nword\n\uFEFFword\n")).toEqual([{ word: "a" }, { word: "word" }]);
    expect(await rowsOf(csv({ schema: "id:INT64" }), "id\n1\nid\n2\n")).toEqual([{ id: 1 }, { id: 2 }]);
    expect(await rowsOf(csv({ header: false, columns: ["a", "b"] }), "a,b\n")).toEqual([{ a: "a", b: "b" }]);
    expect(await rowsOf(csv({ skipRepeatedHeaders: false }), "a,b\na,b\nb,a\n")).toHaveLength(2);
    const { rejected } = await read(csv(), "a,b\nA,B\n");
    expect(rejected).toMatchObject([{ line: 2, reason: expect.stringMatching(/ambiguous.*skipRepeatedHeaders/) }]);
  });

  test("are refused if their columns differ in order", async () => {
    await expect(read(csv(), "name,city\nAda,Oslo\ncity,name\nRome,Bo\n")).rejects.toThrow(/Line 3.*another order/);
  });
});

test("a last column with no name is like any other, but takes no cell that was pushed into it", async () => {
  const { rows, rejected } = await read(csv(), "a,b,\n1,x,\n2,y,note\n3,z,\n4,Doe, Jo,\n5,w\n");
  expect(rows).toEqual([
    { a: "1", b: "x" },
    { a: "2", b: "y", column_3: "note" },
    { a: "3", b: "z" },
    { a: "5", b: "w" },
  ]);
  expect(rejected).toMatchObject([{ line: 5 }]);
  expect((await read(csv(), "a,b,\n1,x\n2,y\n3,Doe, Jo\n")).rejected).toMatchObject([{ line: 4 }]);
});

describe("bad rows", () => {
  test.for([
    ['2,"open,5', /quote that is not closed/],
    ['2,"a"b,5', /quote that is not closed/],
    ["2,b", /has 2 cells, and the header has 3/],
    ["2,b,c,5", /has 4 cells/],
    ["2,b,lots", /column "amount": "lots"/],
    [",b,5", /REQUIRED/],
    ["9007199254740993,b,5", /BIGINT/],
    ["2,b,N/A", /nullValues/],
  ] as const)("%s costs only its own line", async ([raw, reason]) => {
    const { lines, rejected } = await read(csv({ schema }), `id,full_name,amount\n1,a,1\n${raw}\n3,c,3\n4,"d",4\n`);
    expect(lines).toEqual([2, 4, 5]);
    expect(rejected).toMatchObject([{ line: 3, raw, reason: expect.stringMatching(reason) }]);
  });

  test("a mended format reads one again, with its file's header and spellings", async () => {
    const { rejected } = await read(csv({ schema: "n:FLOAT64,id:INT64" }), "id;n\n1;0,5\nA7;1,250\n");
    const [{ raw, rawContext }] = rejected;
    expect(csv({ schema: "n:FLOAT64,id:STRING" }).reread!(raw, rawContext)).toEqual({ id: "A7", n: 1.25 });
    expect(() => csv({ schema: "n:FLOAT64,id:INT64" }).reread!(raw, rawContext)).toThrow(/"A7"/);
  });
});

describe("a file that cannot be trusted names the cause", () => {
  test.for<[string | Uint8Array, RegExp, CsvOptions?]>([
    [Buffer.from("a,b\n1,2\nZo\xeb,3\n", "latin1"), /Line 3 is not valid UTF-8.*encoding/],
    [Buffer.from("a,b\n1,2\n", "utf16le"), /NULs.*encoding/],
    [gzipSync("a,b\n"), /is gzip.*\.gz/],
    ["PK\x03\x04\x14", /zip archive or an Excel/],
    ["a;b,c\n1;2,3\n", /delimiter is ambiguous/],
    ["1,Ada,2026-01-02\n2,Bo,2026-01-03\n", /looks like data.*header/],
    ["full name\nLovelace, Ada\nHopper, Grace\n", /may be a title or the header.*skipLines/],
    ["name,job\nLovelace,Ada,poet,analyst\nHopper,Grace,admiral,author\n", /may be a title or the header/],
    ["name\nLovelace, Ada\nHopper, Grace\n", /may be a title or the header.*skipLines/],
    ["1,a,2\n", /names none of the columns.*header: false/, { schema }],
    ["full_name\nx\n", /lacks the REQUIRED column "id"/, { schema }],
    [`${"a,".repeat(10_001)}z\n1\n`, /limit of 10000 columns/],
  ])("%#", async ([content, message, options]) => {
    await expect(read(csv(options), content)).rejects.toMatchObject({
      code: "bad-file",
      message: expect.stringMatching(message),
    });
  });

  test("an endless row is refused early", async () => {
    const file = endlessFile(`a,b\n${"1,x\n".repeat(200)}2,"`, "text\n");
    await expect(read(csv(), file)).rejects.toThrow(/line 202 is longer than the limit of 32 MiB/);
    expect(file.bytesRead).toBeLessThan(40 * 2 ** 20);
  });

  test("an empty file or a lone header is no error", async () => {
    for (const content of ["", "\n", "\uFEFF", "id,amount"]) expect(await rowsOf(csv({ schema }), content)).toEqual([]);
  });

  test("a wrong option is refused by name", () => {
    expect(() => csv({ delimeter: ";" } as never)).toThrow(/no option "delimeter"/);
    expect(() => csv({ timeZone: "Mars" })).toThrow(/timeZone must be/);
  });
});

describe("writing", () => {
  const written = (rows: object[], options?: CsvOptions) => rows.map(csv(options).openEncoder()).join("");

  test("text that a spreadsheet would run is escaped, unless that is turned off", () => {
    const rows = [{ "=a": "=1+2", b: " @x", c: "-1.5", d: -2, e: "+A1" }];
    expect(written(rows)).toBe("'=a,b,c,d,e\n'=1+2,' @x,-1.5,-2,'+A1\n");
    expect(written(rows, { escapeFormulas: false })).toBe('=a,b,c,d,e\n=1+2," @x",-1.5,-2,+A1\n');
  });

  test("no value or field is lost", () => {
    const row = { big: 2n ** 70n, at: new Date(0), bytes: Uint8Array.of(1), list: [1, 2], nan: NaN, none: null };
    expect(written([row])).toContain('1180591620717411303424,1970-01-01T00:00:00.000Z,AQ==,"[1,2]",NaN,\n');
    expect(() => written([{ a: 1 }, { a: 2, b: 3 }])).toThrow(/column "b"/);
    expect(written([["k", 1]], { columns: ["key", "count"] })).toBe("key,count\nk,1\n");
  });
});

describe("properties", () => {
  const text = fc.string({ unit: fc.constantFrom(..."ab ,;|\t\"\r\n\0é€😀\uFEFF'=1"), maxLength: 6 });
  const table = fc.array(
    fc.record(
      { id: fc.integer(), note: fc.option(text), amount: fc.option(fc.double({ noNaN: true })), last: fc.option(text) },
      { noNullPrototype: true },
    ),
    { minLength: 1, maxLength: 25 },
  );
  const tableSchema = "id:INT64,note:STRING,amount:FLOAT64,last:STRING";

  test("any table, in any dialect, reads back equal at any split size", async () => {
    const dialect = fc.record({
      delimiter: fc.constantFrom(",", ";", "\t", "|"),
      newline: fc.constantFrom("\n", "\r\n", "\r"),
      title: fc.constantFrom("", "A title\n\n"),
      pack: fc.constantFrom<(text: string) => Uint8Array>(
        (each) => Buffer.from(each),
        (each) => Buffer.from(`\uFEFF${each}`),
        utf16,
      ),
      isGzip: fc.boolean(),
    });
    await fc.assert(
      fc.asyncProperty(
        table,
        dialect,
        fc.integer({ min: 1, max: 200 }),
        async (rows, { delimiter, newline, title, pack, isGzip }, rangeBytes) => {
          const encode = csv({ delimiter, escapeFormulas: false, header: false }).openEncoder();
          const records = [
            ["id", "note", "amount", "last"].join(delimiter),
            ...rows.map((row) => encode(row).slice(0, -1)),
          ];
          let line = title ? 3 : 1;
          const lines = records.map((record) => (line += record.split(/\r\n?|\n/).length)).slice(0, -1);
          const bytes = pack(title + records.join(newline));
          const format = csv({ schema: tableSchema, decimalMark: "." });
          const found = await read(format, isGzip ? gzipSync(bytes) : bytes, {
            rangeBytes,
            name: isGzip ? "a.gz" : "a",
          });
          expect(found).toMatchObject({ rejected: [], lines });
          expect(found.rows).toEqual(rows);
        },
      ),
      { seed: 7, numRuns: 300 },
    );
  });

  test("any text at all gives the same rows and rejections in splits as in one pass", async () => {
    const noise = fc.string({ unit: fc.constantFrom(...'a,,""\n\n\r é'), maxLength: 60, size: "max" });
    await fc.assert(
      fc.asyncProperty(noise, fc.integer({ min: 1, max: 20 }), async (body, rangeBytes) => {
        const format = csv({ schema: "x:STRING,y:STRING" });
        const { reads: _, ...whole } = await read(format, `x,y\n${body}`);
        expect(await read(format, `x,y\n${body}`, { rangeBytes })).toMatchObject(whole);
        const letters = (text: string) => text.replace(/[^aé]/g, "").length;
        const kept = [...whole.rows.flatMap((row) => Object.values(row)), ...whole.rejected.map(({ raw }) => raw)];
        expect(letters(kept.join())).toBe(letters(body));
      }),
      { seed: 11, numRuns: 1500 },
    );
  });

  test("an empty line changes nothing in the rows around it", async () => {
    const text = fc.string({ unit: fc.constantFrom(...'a1,|" \t\u00a0\uFEFFĀ'), maxLength: 3 });
    const cell = fc.oneof(
      fc.constantFrom("", "a", " a "),
      text.map((each) => `"${each.replaceAll('"', '""')}"`),
      { arbitrary: text, weight: 1 },
    );
    const records = fc.array(fc.tuple(cell, cell, cell), { minLength: 1, maxLength: 3 });
    const dialect = fc.record({ delimiter: fc.constantFrom(",", "\t", "|"), quotes: fc.boolean() });
    await fc.assert(
      fc.asyncProperty(records, dialect, fc.constantFrom("\n", "\r\n"), async (rows, options, lineBreak) => {
        const format = csv({ schema: "x:STRING,y:STRING,z:INT64", ...options });
        const body = [["x", "y", "z"], ...rows].map((cells) => cells.join(options.delimiter) + lineBreak).join("");
        expect(await read(format, body + lineBreak)).toEqual(await read(format, body));
      }),
      { seed: 12, numRuns: 1500 },
    );
  });

  test.for(["a.csv", "a.csv.gz"])("%s is finished across invocations", async (name) => {
    const ids = Array.from({ length: 30_000 }, (_, id) => id);
    const content = `id,note\n${ids.map((id) => `${id},"é\n${id}"\n`).join("")}`;
    const found = await read(
      csv({ schema: "id:INT64,note:STRING" }),
      name.endsWith("gz") ? gzipSync(content) : content,
      { name, isInterrupted: true },
    );
    expect(found.reads).toBeGreaterThan(5);
    expect(found.rows.map(({ id }) => id)).toEqual(ids);
    expect(found.lines).toEqual(ids.map((id) => 2 + 2 * id));
  });
});

test("among semicolons, a whole number that may be 1 or 1000 is ambiguous under either mark", async () => {
  const { rows, rejected } = await read(csv({ schema: "a:INT64,b:INT64" }), "a;b\n1,000;1\n1.000;2\n1,500;3\n");
  expect(rows).toEqual([{ a: 1500, b: 3 }]);
  expect(rejected.map(({ reason }) => /ambiguous.*decimalMark/.test(reason))).toEqual([true, true]);
});
