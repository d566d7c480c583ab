import { execFile } from "node:child_process";
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { TestContext } from "vitest";
import type { Pipeline } from "weirflow";
import { describePipeline } from "../../cli/build/manifest.ts";
import { MAIN, project, ROOT } from "../support/command.ts";
import { requireOrSkip } from "../support/shared-data.ts";

/** A conda environment with terraform, tflint and the Google provider. */
const TOOLS = process.env.WEIRFLOW_TERRAFORM_ENV ?? "";

export const fixture = (name: string) => join(import.meta.dirname, "fixtures", name);

export function needsTerraform(context: TestContext) {
  const isThere = existsSync(join(TOOLS, "bin/terraform"));
  requireOrSkip(context, isThere, "Terraform, tflint and the Google provider (set WEIRFLOW_TERRAFORM_ENV)");
}

async function run(file: string, args: string[], cwd: string) {
  // Should a provider ever miss its mock, it fails on this missing file and looks nowhere else for credentials.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(GOOGLE|GCLOUD)_/.test(name));
  const env = { ...Object.fromEntries(inherited), GOOGLE_APPLICATION_CREDENTIALS: join(cwd, "no-credentials.json") };
  try {
    return (await promisify(execFile)(file, args, { cwd, env, maxBuffer: 2 ** 28 })).stdout;
  } catch (error) {
    const { stdout, stderr } = error as { stdout: string; stderr: string };
    throw new Error(`${args.join(" ")} failed:\n${stdout.slice(-4000)}${stderr}`, { cause: error });
  }
}

/** Builds a pipeline into `folder`, with the module's tests beside it. Every command throws if it fails. */
export async function builtRoot(file: string, params = {}, folder = project().folder) {
  const options = Object.entries(params).flatMap(([name, value]) => ["--param", `${name}=${String(value)}`]);
  await run(process.execPath, [MAIN, "build", file, "--out", folder, ...options], folder);
  cpSync(join(ROOT, "terraform/tests"), join(folder, "tests"), { recursive: true });
  return initialised(folder);
}

/** The same with an empty bundle, which is much quicker when no function is started from it. */
export async function plannedRoot(pipeline: Pipeline) {
  const { folder } = project({
    "manifest.json": JSON.stringify(await describePipeline(pipeline, {})),
    "bundle.zip": "",
  });
  cpSync(join(ROOT, "terraform"), folder, { recursive: true });
  return initialised(folder);
}

export async function initialised(folder: string) {
  const terraform = (...args: string[]) => run(join(TOOLS, "bin/terraform"), [...args, "-no-color"], folder);
  await terraform("init", "-backend=false", `-plugin-dir=${join(TOOLS, "plugins")}`);
  const test = (name: string, variables = {}, ...flags: string[]) =>
    terraform(
      "test",
      `-filter=tests/${name}.tftest.hcl`,
      ...Object.entries(variables).map(
        ([key, value]) => `-var=${key}=${typeof value === "string" ? value : JSON.stringify(value)}`,
      ),
      ...flags,
    );
  return {
    folder,
    terraform,
    test,
    tflint: () => run(join(TOOLS, "bin/tflint"), ["--no-color"], folder),
    /** What Terraform deploys on the mock provider: each resource's values, by type. */
    async deploy(variables = {}) {
      const lines = (await test("every-build", variables, "-json", "-verbose")).split("\n");
      const state = JSON.parse(lines.find((line) => line.includes('"test_state"'))!).test_state;
      return (type: string) =>
        state.root_module.resources
          .filter((resource) => resource.mode === "managed" && resource.type === type)
          .map((resource) => resource.values);
    },
  };
}

export type Resources = Awaited<ReturnType<Awaited<ReturnType<typeof builtRoot>>["deploy"]>>;

export const configOf = (deployed) => JSON.parse(deployed.service_config[0].environment_variables.WEIRFLOW_CONFIG);
