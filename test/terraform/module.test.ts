import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pipeline } from "weirflow";
import { project, ROOT } from "../support/command.ts";
import { builtRoot, fixture, initialised, needsTerraform, plannedRoot } from "./tools.ts";

test("the module's variables do what they say", async (context) => {
  needsTerraform(context);
  const root = await builtRoot(fixture("feed.ts"), { bucket: "landing", feed: "orders", dataset: "sales" });
  expect(await root.test("variables")).toContain("5 passed, 0 failed");
});

test("a team's own root can use the packaged module twice", async (context) => {
  needsTerraform(context);
  const { folder } = await plannedRoot(pipeline("tiny", (p) => p.create([1])));
  const use = (environment: string) => `
    module "${environment}" {
      source      = "./module"
      build_dir   = "${folder}"
      project_id  = "weirflow-test"
      environment = "${environment}"
    }`;
  const own = project({
    "main.tf": use("dev") + use("prod"),
    "tests/both.tftest.hcl": `
      mock_provider "google" {}
      run "both" {
        assert {
          condition     = module.dev.name != module.prod.name
          error_message = "The deployments must differ."
        }
      }`,
  });
  // A mock takes the place of a provider only if the root itself declares it.
  cpSync(join(ROOT, "terraform/versions.tf"), join(own.folder, "versions.tf"));
  cpSync(join(ROOT, "terraform"), join(own.folder, "module"), { recursive: true });
  expect(await (await initialised(own.folder)).test("both")).toContain("1 passed, 0 failed");
});
