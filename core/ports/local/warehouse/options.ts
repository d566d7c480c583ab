import type { Clock } from "../../index.ts";
import type { Objects } from "../../objects.ts";
import type { Dataset, Job, JobError } from "../../warehouse.ts";
import type { Quotas } from "./quotas.ts";

export interface LocalWarehouseOptions {
  /** A DuckDB file, or `":memory:"`. */
  path: string;
  objects: Objects;
  clock: Clock;
  /** Rate and daily quotas to enforce. Default: none. */
  quotas?: Quotas;
  /**
   * How long a job takes by the clock: PENDING for the first half, then RUNNING. It reads its sources and takes effect
   * at the end. Default: 0, so it is DONE when `insertJob` returns.
   */
  jobDurationMs?: number | ((job: Job) => number);
  /** Asked as each job ends. An error fails the job, which then has no effect but to spend quota. */
  failJob?: (job: Job) => JobError | undefined;
  /** A dataset's location, or undefined if there is no such dataset. Default: every dataset exists, in `US`. */
  datasetLocation?: (dataset: Dataset["datasetReference"]) => string | undefined;
}
