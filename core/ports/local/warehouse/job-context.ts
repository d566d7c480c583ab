import type { Objects } from "../../objects.ts";
import type { Job } from "../../warehouse.ts";
import type { Catalogue } from "./catalogue.ts";

/** What one job works with, inside its transaction. */
export interface JobContext {
  catalogue: Catalogue;
  objects: Objects;
  /** When the job takes effect, in milliseconds since 1970. */
  now: number;
  location: string;
  /** A path for a file of the job's own, which is deleted afterwards. */
  scratchFile(): string;
  /** Spends quota on partitions beyond the one that every job pays for when it starts. */
  chargePartitions(count: number): void;
}

export type JobStatistics = NonNullable<Job["statistics"]>;

/** Runs `work` in one transaction, in turn with the warehouse's other calls. */
export type InTransaction = <T>(work: (context: JobContext) => Promise<T>) => Promise<T>;
