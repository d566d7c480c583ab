import type { Params } from "../../core/model/pipeline.ts";
import { loadPipeline } from "../host/load-pipeline.ts";
import { say } from "../terminal/output.ts";
import { bundlePipeline, checkBundle, zipBundle } from "./bundle.ts";
import { describePipeline, type Manifest } from "./manifest.ts";
import { fillTemplate } from "./param-templates.ts";
import { writeRoot } from "./terraform-root.ts";

/** Makes `out` a Terraform root for the pipeline in `file`. The same input gives the same bytes, wherever it lies. */
export async function build(file: string, out: string, given: Params): Promise<void> {
  // Terraform sorts them too, and a plan's signature depends on their order.
  const params = Object.fromEntries(Object.entries(given).sort(([a], [b]) => (a < b ? -1 : 1)));
  const pipeline = await loadPipeline(file);
  const manifest = await describePipeline(pipeline, params);
  const bundle = await bundlePipeline(file, pipeline.plan(params));
  await checkBundle(bundle, manifest);
  const zip = zipBundle(bundle);
  writeRoot(out, manifest, zip);
  say(summary(manifest, out, zip.length));
}

function summary({ pipeline, functions, needs, params, openSteps }: Manifest, out: string, zipBytes: number): string {
  const size = `${(zipBytes / 2 ** 20).toFixed(1)} MiB`;
  const lines = [`Built "${pipeline}" in ${out}: ${functions.length} functions in a bundle of ${size}.`];
  if (needs.length > 0) {
    lines.push("", "It will be allowed to:");
    for (const { to, at } of needs) lines.push(`  ${to.replaceAll("-", " ").padEnd(19)}${fillTemplate(at, params)}`);
    const create = creatable(needs.map(({ to, at }) => ({ to, at: fillTemplate(at, params) })));
    if (create)
      lines.push("", `Terraform expects these to exist. To have it make any of them, add -var 'create={${create}}'.`);
  }
  for (const { step, hasKnownDataset } of openSteps) {
    const which = hasKnownDataset
      ? `If "${step}" can choose other datasets,`
      : `The datasets of "${step}" are not known:`;
    lines.push(`${which} list them, like -var 'extra_datasets=["a","b"]'.`);
  }
  const terraform = `  terraform -chdir=${out}`;
  return [...lines, "", "To deploy it:", `${terraform} init`, `${terraform} apply -var project_id=PROJECT`].join("\n");
}

/** For each list in the `create` variable, the needs that belong in it and where their name is. */
const CREATABLE = {
  buckets: [/-files$/, /^gs:\/\/([^/]+)/],
  datasets: [/-table$|^sql-/, /^(\w+)\.[^.]*$/],
  topics: [/^(subscribe|publish)$/, /^([^/]+)$/],
};

/** Those in the pipeline's own project, as HCL. */
function creatable(needs: { to: string; at: string }[]): string {
  const lists = Object.entries(CREATABLE).flatMap(([list, [use, name]]) => {
    const names = new Set(needs.flatMap(({ to, at }) => (use.test(to) ? (name.exec(at)?.[1] ?? []) : [])));
    return names.size > 0 ? `${list}=${JSON.stringify([...names])}` : [];
  });
  return lists.join();
}
