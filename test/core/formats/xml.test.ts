import { expect, test } from "vitest";
import { xml } from "weirflow";
import { endlessFile, read, rowsOf } from "./reading.ts";

const ORDERS = `<?xml version="1.0"?>
<export xmlns:s="urn:shop"><made>today</made>
  <s:order id="1">
    <note><![CDATA[a < b]]> &amp; c</note><tag>x</tag><tag>y</tag>
    <price currency="EUR">1,50</price>
  </s:order>
  <s:order
    id="2"><note xsi:nil="true"/><tag>z</tag></s:order>
</export>`;

test("attributes and children become fields", async () => {
  expect(await read(xml({ record: "order" }), ORDERS)).toMatchObject({
    rows: [
      { id: "1", note: "a < b & c", tag: ["x", "y"], price: { currency: "EUR", value: "1,50" } },
      { id: "2", note: null, tag: "z" },
    ],
    lines: [3, 7],
  });
});

test("a schema types them, and a row that does not fit can be read again", async () => {
  const options = { record: "order", ignoreUnknownValues: true };
  const { rows, rejected } = await read(xml({ ...options, schema: "id:BOOL,tag:STRING:REPEATED" }), ORDERS);
  expect(rows).toEqual([{ id: true, tag: ["x", "y"] }]);
  const mended = xml({ ...options, schema: "id:INT64,tag:STRING:REPEATED" });
  expect(mended.reread!(rejected[0].raw, undefined)).toEqual({ id: 2, tag: ["z"] });
});

test("the declared encoding is used", async () => {
  const content = Buffer.from('<?xml version="1.0" encoding="ISO-8859-1"?><a><r n="Zoë"/></a>', "latin1");
  expect(await rowsOf(xml({ record: "r" }), content)).toEqual([{ n: "Zoë" }]);
});

test.for([
  ['<!DOCTYPE a [<!ENTITY x SYSTEM "other.txt">]><a><r>&x;</r></a>', /undefined entity.*DOCTYPE/],
  ['<!DOCTYPE a [<!ENTITY x "y"><!ENTITY z "&x;&x;">]><a><r>&z;</r></a>', /undefined entity/],
  ["<a>\n<r>1</a>", /not valid XML at line 2/],
  ["<a><r>1</r>", /unclosed tag/],
  ["<a><row/></a>", /no element "r".*a, row/],
  ["<r>".repeat(101), /limit of 100 levels/],
] as const)("a bad file: %#", async ([content, message]) => {
  await expect(read(xml({ record: "r" }), content)).rejects.toMatchObject({
    code: "bad-file",
    message: expect.stringMatching(message),
  });
});

test("an endless row is refused", async () => {
  await expect(read(xml({ record: "r" }), endlessFile("<r>", "text"))).rejects.toThrow(/limit of 32 MiB/);
});

test("it is finished across invocations", async () => {
  const ids = Array.from({ length: 12_000 }, (_, id) => String(id));
  const found = await read(xml(), `<a>${ids.map((id) => `<r><id>${id}</id></r>\n`).join("")}</a>`, {
    isInterrupted: true,
  });
  expect(found.reads).toBeGreaterThan(2);
  expect(found.rows.map(({ id }) => id)).toEqual(ids);
});

test("spaces are kept inside CDATA and under xml:space", async () => {
  const content = `<r><i><a>\n <![CDATA[  x\n]]>\n</a><b xml:space="preserve"> <c> y </c> </b><d> z </d></i></r>`;
  expect(await rowsOf(xml(), content)).toEqual([{ a: "  x\n", b: { c: " y " }, d: "z" }]);
});

test("a file of nothing but spaces has no rows", async () => {
  expect(await rowsOf(xml(), "\uFEFF \r\n")).toEqual([]);
});
