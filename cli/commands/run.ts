import { runToEnd } from "../../functions/host/drive.ts";
import { compilePipeline } from "../host/compile-pipeline.ts";
import { LocalFolder } from "../host/local-folder.ts";
import { importPipeline } from "../host/program.ts";
import { threadedHost } from "../host/threaded-host.ts";
import type { WorkerPool } from "../host/worker-pool.ts";
import { EXIT, type ParamOptions, type PlaceOptions } from "../options.ts";

export interface RunOptions extends PlaceOptions, ParamOptions {
  json?: boolean;
  maxBadRows?: number;
}

export async function run(file: string, options: RunOptions, pool: WorkerPool): Promise<number> {
  const folder = new LocalFolder(options.dir);
  try {
    const program = { url: (await compilePipeline(file, folder.compiledFolder)).url, params: options.param };
    const pipeline = await importPipeline(program);
    const plan = pipeline.plan(program.params);
    const warehouse = await folder.own(() =>
      console.error(`Waiting for another command that is using ${options.dir}…`),
    );
    const host = threadedHost({ folder, warehouse, pool, program, plan, log: ({ message }) => console.error(message) });
    const { counts, error, parked } = await runToEnd(host, {
      maxBadRows: options.maxBadRows ?? pipeline.options.maxBadRows,
    });
    if (error !== undefined) {
      console.error(error);
      return EXIT.failed;
    }
    const totals = { rowsRead: 0, rowsWritten: 0, deadLetters: 0, loadJobs: 0, copyJobs: 0, filesHeld: 0, ...counts };
    if (options.json) console.log(JSON.stringify(totals));
    else console.error(`Read ${totals.rowsRead} rows and wrote ${totals.rowsWritten}.`);
    return totals.deadLetters + totals.filesHeld + parked.length > 0 ? EXIT.setAside : EXIT.done;
  } finally {
    await folder.close();
  }
}
