import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test, vi } from "vitest";
import { ROOT } from "../support/command.ts";
import { builtRoot, needsTerraform } from "./tools.ts";

vi.setConfig({ maxConcurrency: 2 });

const inExample = (name: string, file: string) => join(ROOT, "examples", name, file);
const readJson = (path: string) => (existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : {});

const examples = readdirSync(join(ROOT, "examples")).filter((name) => existsSync(inExample(name, "pipeline.ts")));

test.concurrent.for(examples)(
  "the build of %s passes fmt, validate, tflint and terraform test",
  async (name, context) => {
    needsTerraform(context);
    const folder = mkdtempSync(join(tmpdir(), "weirflow-"));
    context.onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
    const params = readJson(inExample(name, "params.json"));
    const root = await builtRoot(inExample(name, "pipeline.ts"), params, folder);

    await root.terraform("fmt", "-check", "-recursive");
    await root.tflint();
    context.expect(await root.terraform("validate")).toContain("The configuration is valid.");
    context.expect(await root.test("every-build")).toContain("1 passed, 0 failed");
  },
);
