import { expect, test } from "vitest";
import { project } from "../../support/command.ts";

test("a file that is bad throughout is listed once and can be replayed, and a held one shows", async () => {
  const { weirflow, write } = project({ "a.csv": "day,x\n03/04/2026,-0.0\n05/06/2026,1.5\n", "b.csv": "x\n" });
  const load = (...args: string[]) =>
    weirflow("load", ...args, "--table", "d.t", "--schema", "day:DATE,x:FLOAT64", "--workers", "1");
  expect((await load("a.csv", "--max-bad-rows", "2")).status).toBe(3);
  expect(JSON.parse((await weirflow("dead-letters", "--json")).stdout)).toMatchObject([
    { rows: 2, reason: expect.stringMatching(/^All 2 of its rows are bad. The first, at line 2.*ambiguous/) },
  ]);
  await load("b.csv", "--date-order", "DMY");
  expect((await weirflow("replay", "--workers", "1")).status).toBe(0);
  expect((await weirflow("rows", "d.t")).stdout).toBe('{"day":"2026-04-03","x":-0}\n{"day":"2026-06-05","x":1.5}\n');

  write("a.csv", "x\n1\n");
  expect((await load("a.csv")).status).toBe(3);
  expect((await weirflow("status")).stdout).toMatch(/a\.csv +held/);
  expect(await weirflow("replay")).toMatchObject({ status: 3, stderr: expect.stringContaining("load --on-change") });
});
