import { MINUTE_MS, SECOND_MS } from "../../core/base/time.ts";
import { ServiceError } from "../../core/ports/service-error.ts";
import { type Job, type JobError, type Warehouse, warehouseError } from "../../core/ports/warehouse.ts";
import type { Simulation } from "./simulation.ts";

/** In the reason of whatever a rejected job made the pipeline set aside. */
export const SIMULATED_REJECTION = "The simulation rejected this job.";

const QUOTA_REASONS = ["quotaExceeded", "rateLimitExceeded"];
/** The calls that can change what a reader of a table sees. */
const WRITES = ["insertJob", "insertAll", "appendRows", "commitWriteStream"];

/** The project's warehouse, with jobs that are slow, rate-limited or rejected. A slow job reads its files at its end. */
export function unreliableWarehouse(simulation: Simulation): Warehouse {
  const { project, faults, random, scheduler } = simulation;
  const real = project.warehouse as unknown as Record<string, (...args: unknown[]) => Promise<unknown>>;
  /** Jobs that the real warehouse has not heard of. */
  const withheld = new Map<string, Job>();

  const watched = async (method: string, ...args: unknown[]): Promise<unknown> => {
    const result = await real[method](...args);
    const error = method === "insertJob" ? (result as Job).status?.errorResult : undefined;
    if (error?.reason === "notFound" && error.message.includes(project.settings.stagingLocation))
      simulation.violate(`A file was deleted before its job had read it: ${error.message}`);
    if (WRITES.includes(method)) await simulation.onTablesChanged?.();
    return result;
  };

  const own: Pick<Warehouse, "insertJob" | "getJob"> = {
    getJob: async (reference) => withheld.get(reference.jobId) ?? project.warehouse.getJob(reference),
    async insertJob(job) {
      const { jobId } = job.jobReference;
      if (withheld.has(jobId)) throw warehouseError("duplicate", `Already Exists: Job ${jobId}`);
      const fault = (await project.warehouse.getJob(job.jobReference)) ? undefined : faults.forJob();
      const withhold = (status: Job["status"]): Job => withheld.set(jobId, { ...job, status }).get(jobId)!;
      const fail = (errorResult: JobError): Job => withhold({ state: "DONE", errorResult, errors: [errorResult] });
      switch (fault) {
        case undefined:
          return (await watched("insertJob", job)) as Job;
        case "job-throttled":
          throw warehouseError(random.pick(QUOTA_REASONS), "Too many requests.");
        case "job-rate-limited":
          return fail({ reason: random.pick([...QUOTA_REASONS, "backendError"]), message: "Try again later." });
        case "job-rejected":
          return fail({ reason: "invalid", message: SIMULATED_REJECTION });
        case "job-slow":
          scheduler.after(random.between(SECOND_MS, random.pick([10 * SECOND_MS, 20 * MINUTE_MS])), async () => {
            try {
              await watched("insertJob", job);
              withheld.delete(jobId);
            } catch (error) {
              if (!(error instanceof ServiceError)) throw error;
              fail({ reason: error.reason ?? "invalid", message: error.message });
            }
          });
          return withhold({ state: "RUNNING" });
      }
    },
  };
  return new Proxy(own as Warehouse, {
    get: (_, method: string) => own[method as keyof typeof own] ?? ((...args: unknown[]) => watched(method, ...args)),
  });
}
