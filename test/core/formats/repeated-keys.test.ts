import { expect, test } from "vitest";
import { jsonl } from "weirflow";
import { read, rowsOf } from "./reading.ts";

test.for([
  '{"id":1,"id":2}',
  '{"id" : 1, "\\u0069d"\t: 2}',
  '{"a":[{"b":{"id":{"x":1},"id":null}}]}',
  '{"a\\\\":1,"id":1,"id":2}',
  '{"id":9007199254740993,"id":9007199254740992}',
])("%s is a bad row that names the key", async (raw) => {
  expect(await read(jsonl(), raw)).toMatchObject({
    rows: [],
    rejected: [{ raw, reason: expect.stringMatching(/^The row has the key "id" twice/) }],
  });
});

test.for(['{"id":1,"id":1}', '{"a":":b","c":"{\\"id\\":1,\\"id\\":2}","d":{"a":"\\\\\\":"}}'])(
  "%s loses nothing, and is read",
  async (raw) => expect(await rowsOf(jsonl(), raw)).toEqual([JSON.parse(raw)]),
);
