import { messageOf, WeirflowError } from "../../core/base/errors.ts";
import { schemaForBigQuery } from "../../core/bigquery/schema/schema.ts";
import { runProgram } from "../commands/run.ts";
import { summarize } from "../terminal/summary.ts";
import { LocalFolder } from "../host/local-folder.ts";
import type { WorkerPool } from "../host/worker-pool.ts";
import { interruptible } from "../terminal/interrupt.ts";
import { EXIT } from "../options.ts";
import { print, say } from "../terminal/output.ts";
import { withProgress } from "../terminal/progress.ts";
import { Load, type LoadOptions } from "./load.ts";

/** Gives the exit status. */
export async function runLoad(patterns: string[], options: LoadOptions, pool?: WorkerPool): Promise<number> {
  const job = asUsage(() => new Load(patterns, options));
  if (options.project !== undefined || options.dryRun) return loadOnThisThread(job, options);
  const status = await runProgram(options, {
    pool,
    prepare: ({ folder, warehouse }) => job.prepare({ folder, objects: folder.objects, warehouse }),
    drive: (host) => job.run(host),
    extra: job.report,
  });
  return job.exitStatus(status);
}

/** Worker threads reach only the local folder. The ledger stays there even for a table in the cloud. */
async function loadOnThisThread(job: Load, options: LoadOptions): Promise<number> {
  const { project, dir, json } = options;
  const startedAt = performance.now();
  const cloud = project === undefined ? undefined : (await import("../cloud/index.ts")).openProject({ project });
  const folder = new LocalFolder(dir);
  try {
    const warehouse = await folder.own(() => say(`Waiting for another command that is using ${dir}…`));
    const place = { folder, objects: cloud?.objects ?? folder.objects, warehouse: cloud?.warehouse ?? warehouse };
    if (options.dryRun) {
      await print(`${JSON.stringify(schemaForBigQuery(await job.schemaOnly(place)).fields, undefined, 2)}\n`);
      return EXIT.done;
    }
    const host = job.hostFor(place, await job.prepare(place));
    const result = await interruptible(
      withProgress(host.runtime, () => job.run(host)),
      "Stopped. Run the same command again to resume.",
    );
    return job.exitStatus(
      await summarize(result, { json, elapsedMs: performance.now() - startedAt, extra: job.report }),
    );
  } finally {
    await Promise.all([cloud?.close(), folder.close()]);
  }
}

function asUsage<T>(parse: () => T): T {
  try {
    return parse();
  } catch (cause) {
    throw new WeirflowError("usage", messageOf(cause), { cause });
  }
}
