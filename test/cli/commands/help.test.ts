import { expect, test } from "vitest";
import { project } from "../../support/command.ts";

test("every command's help has an example, and wrong usage gives status 2", async () => {
  const { weirflow } = project();
  const names = [
    ...(await weirflow("--help")).stdout.split("Commands:")[1].matchAll(/^ {2}(?!help|weirflow)([a-z-]+) /gm),
  ].map(([, name]) => name);
  expect(names).toEqual(expect.arrayContaining(["init", "run", "load", "dev", "build", "status", "replay"]));
  for (const name of names)
    expect((await weirflow(name, "--help")).stdout).toMatch(new RegExp(`Examples?:\n +weirflow ${name}`));
  for (const args of [
    ["nonsense"],
    ["run", "missing.ts"],
    ["rows", "nodot"],
    ["status", "--since", "soon"],
    ["status", "--until", "2026-02-30"],
  ])
    expect((await weirflow(...args)).status).toBe(2);
});
