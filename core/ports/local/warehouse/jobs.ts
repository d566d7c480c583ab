import { ServiceError } from "../../service-error.ts";
import { type Job, type JobError, type JobReference, warehouseError } from "../../warehouse.ts";
import type { Catalogue } from "./catalogue.ts";
import { runCopy } from "./copy-job.ts";
import { runExtract } from "./extract-job.ts";
import type { JobContext, JobStatistics } from "./job-context.ts";
import { destinationOf, kindOf } from "./job-rules.ts";
import { partitioningOf } from "./layout.ts";
import { runLoad } from "./load-job.ts";
import { tableKey } from "./names.ts";
import type { LocalWarehouseOptions } from "./options.ts";
import { runQuery } from "./query-job.ts";
import type { Scratch } from "./scratch.ts";

/** DuckDB's errors that are the machine's fault, and not the job's. */
const MACHINE_FAULT = /^(IO|Out of Memory|INTERNAL|FATAL|TransactionContext) Error/;
/** The only locations in which a job is found without naming the location. */
const MULTI_REGION = /^(US|EU)$/i;

interface UnfinishedJob {
  job: Job;
  startsAt: number;
  endsAt: number;
}

const jobKey = ({ projectId, jobId }: JobReference): string => `${projectId}:${jobId}`;

/** Any error in BigQuery's terms. One that the work itself caused gets the reason `fallback`. */
export function asWarehouseError(error: unknown, fallback: string): ServiceError {
  const { message, syscall } = error as NodeJS.ErrnoException;
  if (error instanceof ServiceError) {
    const reasons = { "not-found": "notFound", transient: "backendError", conflict: fallback, rejected: fallback };
    return error.reason ? error : warehouseError(reasons[error.kind], message, { cause: error });
  }
  const reason = syscall || MACHINE_FAULT.test(message) ? "internalError" : fallback;
  // The rest of DuckDB's message quotes SQL that the user did not write.
  return warehouseError(reason, message.split("\n\nLINE ")[0], { cause: error });
}

/** Every job there has been. A job's effects and its DONE record commit together. */
export class Jobs {
  readonly #catalogue: Catalogue;
  readonly #scratch: Scratch;
  readonly #options: LocalWarehouseOptions;
  #finishedKeys = new Set<string>();
  /** In the order that they end. */
  #unfinished: UnfinishedJob[] = [];

  private constructor(catalogue: Catalogue, scratch: Scratch, options: LocalWarehouseOptions) {
    this.#catalogue = catalogue;
    this.#scratch = scratch;
    this.#options = options;
  }

  static async open(catalogue: Catalogue, scratch: Scratch, options: LocalWarehouseOptions): Promise<Jobs> {
    const jobs = new Jobs(catalogue, scratch, options);
    jobs.#finishedKeys = new Set(await catalogue.database.recordKeys("job"));
    for (const unfinished of await catalogue.database.records<UnfinishedJob>("unfinished-job")) jobs.#await(unfinished);
    return jobs;
  }

  /** Takes a job that has been checked, and whose reference has its location. */
  async insert({ jobReference, configuration }: Job, now: number): Promise<Job> {
    const { quotas, jobDurationMs = 0 } = this.#options;
    const key = jobKey(jobReference);
    if (this.#finishedKeys.has(key) || this.#findUnfinished(key)) {
      throw warehouseError("duplicate", `Already Exists: Job ${key}`);
    }
    const job = { jobReference, configuration, statistics: { creationTime: String(now) } };
    const kind = kindOf(job);
    if (kind !== "query") quotas?.startJob(jobReference.projectId, kind, now);
    const durationMs = typeof jobDurationMs === "number" ? jobDurationMs : jobDurationMs(job);
    if (durationMs <= 0) return this.#run(job, now);
    const unfinished = { job, startsAt: now + durationMs / 2, endsAt: now + durationMs };
    this.#catalogue.database.addRecord("unfinished-job", key, unfinished);
    await this.#catalogue.database.flush();
    this.#await(unfinished);
    return { ...job, status: { state: "PENDING" } };
  }

  async get(reference: JobReference, now: number): Promise<Job | undefined> {
    const key = jobKey(reference);
    const unfinished = this.#findUnfinished(key);
    let job: Job | undefined;
    if (unfinished) job = { ...unfinished.job, status: { state: now < unfinished.startsAt ? "PENDING" : "RUNNING" } };
    else if (this.#finishedKeys.has(key)) [job] = await this.#catalogue.database.records<Job>("job", key);
    const location = job?.jobReference.location ?? "";
    const isFound = reference.location
      ? reference.location.toLowerCase() === location.toLowerCase()
      : MULTI_REGION.test(location);
    return isFound ? job : undefined;
  }

  /** Does all that the passing of time has made due, in order. */
  async catchUp(now: number): Promise<void> {
    while (this.#unfinished[0]?.endsAt <= now) {
      const [{ job, endsAt }] = this.#unfinished;
      await this.#catalogue.dropExpired(endsAt);
      await this.#run(job, endsAt);
      this.#unfinished.shift();
    }
    await this.#catalogue.dropExpired(now);
  }

  context(now: number, location: string): JobContext {
    const scratchFile = (): string => this.#scratch.newFile();
    return {
      catalogue: this.#catalogue,
      objects: this.#options.objects,
      now,
      location,
      scratchFile,
      chargePartitions() {},
    };
  }

  #await(unfinished: UnfinishedJob): void {
    this.#unfinished = [...this.#unfinished, unfinished].sort((a, b) => a.endsAt - b.endsAt);
  }

  #findUnfinished(key: string): UnfinishedJob | undefined {
    return this.#unfinished.find(({ job }) => jobKey(job.jobReference) === key);
  }

  async #run(job: Job, now: number): Promise<Job> {
    const { database } = this.#catalogue;
    const key = jobKey(job.jobReference);
    const finish = async (statistics: JobStatistics, errorResult?: JobError): Promise<Job> => {
      const done: Job = {
        ...job,
        status: { state: "DONE", ...(errorResult && { errorResult, errors: [errorResult] }) },
        statistics: { ...job.statistics, ...statistics, endTime: String(now) },
      };
      if (this.#findUnfinished(key)) database.deleteRecord("unfinished-job", key);
      database.addRecord("job", key, done);
      return done;
    };
    let done: Job;
    try {
      done = await this.#catalogue.transaction(async () => finish(await this.#execute(job, now)));
    } catch (error) {
      const { reason, message } = asWarehouseError(error, job.configuration.query ? "invalidQuery" : "invalid");
      done = await this.#catalogue.transaction(() => finish({}, { reason: reason!, message }));
    } finally {
      this.#scratch.deleteFiles();
    }
    this.#finishedKeys.add(key);
    return done;
  }

  #execute(job: Job, now: number): Promise<JobStatistics> {
    const { quotas, failJob } = this.#options;
    const { load, copy, extract } = job.configuration;
    const context = this.context(now, job.jobReference.location!);
    const destination = destinationOf(job);
    if (destination && quotas) {
      const model = this.#catalogue.find(destination) ?? (copy && this.#catalogue.find(copy.sourceTables[0]));
      const partitioning = partitioningOf(model?.resource ?? load ?? {});
      context.chargePartitions = (count) => quotas.writeTable(tableKey(destination), partitioning, count, now);
      context.chargePartitions(1);
      quotas.updateTable(tableKey(destination), partitioning, now);
    }
    const fault = failJob?.(job);
    if (fault) throw warehouseError(fault.reason, fault.message);
    if (load) return runLoad(context, load);
    if (copy) return runCopy(context, copy);
    return extract ? runExtract(context, extract) : runQuery(context, job);
  }
}
