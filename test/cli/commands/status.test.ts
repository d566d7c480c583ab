import { expect, test } from "vitest";
import { project } from "../../support/command.ts";

test("a question about one file is answered by the pipeline that knows it, or by saying that none does", async () => {
  const { weirflow } = project({ "mon.csv": "id\n1\n", "tue.csv": "id\n2\nx\n" });
  await weirflow("load", "mon.csv", "--table", "d.first");
  await weirflow("load", "tue.csv", "--table", "d.second", "--schema", "id:INT64", "--max-bad-rows", "1");
  const { stdout } = await weirflow("status", "--file", "./tue.csv");
  expect(stdout).toMatch(/tue\.csv +loaded +\S+ +2 +1 +1 +local:d\.second +weirflow_/);
  expect(stdout).not.toContain("d.first");
  expect((await weirflow("status", "--file", "wed.csv")).stdout).toMatch(
    /^No file with "wed\.csv" in its URI has been/,
  );
  expect((await weirflow("dead-letters", "--file", "./tue.csv")).stdout).toContain("line 3");
  expect((await weirflow("dead-letters", "--file", "mon.csv")).stderr).toBe("No dead letter matches.\n");
});
