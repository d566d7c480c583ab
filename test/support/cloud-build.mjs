import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";

/** Runs the script that Cloud Build runs in an unpacked bundle, with `node` as its Node. */
export function runCloudBuildScript(folder, node) {
  const { scripts } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  execSync(scripts["gcp-build"], { cwd: folder, env: { PATH: dirname(node) + delimiter + process.env.PATH } });
}
