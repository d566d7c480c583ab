import { expect, test } from "vitest";
import { builtRoot, fixture, needsTerraform } from "./tools.ts";

test("the module's variables do what they say", async (context) => {
  needsTerraform(context);
  const root = await builtRoot(fixture("feed.ts"), { bucket: "landing", feed: "orders", dataset: "sales" });
  expect(await root.test("variables")).toContain("5 passed, 0 failed");
});
