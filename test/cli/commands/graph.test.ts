import { expect, test } from "vitest";
import { pipelineSource, project } from "../../support/command.ts";

test("graph shows the fused stages, as text or Mermaid", async () => {
  const { weirflow } = project({
    "p.ts": pipelineSource(
      `p.create([1]).keyBy((n) => n, { name: 'say "hi"' }).groupByKey().write(toFiles("gs://out/x", jsonl()));`,
    ),
  });
  expect((await weirflow("graph", "p.ts")).stdout).toMatch(
    /stage-create → stage-group-by-key\n {2}create .*\n {2}say "hi" /,
  );
  expect((await weirflow("graph", "p.ts", "--mermaid")).stdout).toMatch(
    /^flowchart TD\n[^]*say #34;hi#34;[^]*s1 --> s2/,
  );
});
