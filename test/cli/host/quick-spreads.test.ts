import { expect, test } from "vitest";
import { project } from "../../support/command.ts";

test("spreads in a pipeline keep their meaning, and text that looks like one stays text", async () => {
  const { weirflow } = project({
    "pipeline.ts": `import { pipeline } from "weirflow";
      export default pipeline("spreads", (p) =>
        p.create([{ a: 1, b: 2 }]).map((row) => {
          const { ...rest } = row;
          console.log(JSON.stringify({ ...rest, a: "{ ...x, y }", inner: { ...row, ...{ ...row, b: 3 } } }));
        }));`,
  });
  expect(JSON.parse((await weirflow("run", "pipeline.ts")).stdout)).toEqual({
    a: "{ ...x, y }",
    b: 2,
    inner: { a: 1, b: 3 },
  });
});
