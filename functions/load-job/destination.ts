import { WeirflowError } from "../../core/base/errors.ts";
import type { StagedRows } from "../../core/bigquery/to-bigquery.ts";
import { unless } from "../../core/ports/service-error.ts";
import type { Actor } from "../../core/runtime/protocol/actor.ts";

interface Batch {
  jobId: string;
  files: StagedRows[];
}

/** Seals a batch under a job ID, and then loads it. */
export const destinationActor: Actor<Batch, StagedRows> = {
  async step(batch, turn) {
    const { warehouse, clock, settings } = turn.attempt.runtime;
    if (!batch) {
      const taken = await turn.inbox(10_000);
      const files = taken.flatMap((entry) => entry.data);
      return {
        state: files.length > 0 ? { jobId: `weirflow_${clock.nonce()}`, files } : undefined,
        taken,
        next: "now",
      };
    }
    const [{ table, schema }] = batch.files;
    const jobReference = { projectId: settings.projectId, jobId: batch.jobId };
    const sourceUris = batch.files.map((file) => file.staged);
    const load = { sourceUris, sourceFormat: "NEWLINE_DELIMITED_JSON", destinationTable: table, schema } as const;
    await unless("conflict", warehouse.insertJob({ jobReference, configuration: { load } }));
    const status = (await warehouse.getJob(jobReference))?.status;
    if (status?.state !== "DONE") return { state: batch, next: { sleepUntil: clock.now() + 1000 } };
    if (status.errorResult) throw new WeirflowError("failed", `Job ${batch.jobId}: ${status.errorResult.message}`);
    return {
      state: undefined,
      counts: { loadJobs: 1, rowsWritten: batch.files.reduce((rows, file) => rows + file.rows, 0) },
    };
  },
};
