import type { LoadOptions, StagedFile } from "../../../core/bigquery/file-loads/load-items.ts";

export const isAvro = ({ staged }: StagedFile): boolean => staged.endsWith(".avro");

/**
 * Beam's PartitionFiles: each partition is one load job, and takes files in order up to its limits. A file that is
 * larger than the limit is a partition by itself.
 */
export function partitionFiles(
  files: StagedFile[],
  { maxPartitionSize, maxFilesPerPartition }: Pick<LoadOptions, "maxPartitionSize" | "maxFilesPerPartition">,
): StagedFile[][] {
  const partitions: StagedFile[][] = [];
  let sizeBytes = 0;
  for (const file of files) {
    const last = partitions.at(-1);
    sizeBytes += file.sizeBytes;
    if (
      last &&
      last.length < maxFilesPerPartition &&
      sizeBytes <= maxPartitionSize &&
      isAvro(last[0]) === isAvro(file)
    ) {
      last.push(file);
    } else {
      partitions.push([file]);
      sizeBytes = file.sizeBytes;
    }
  }
  return partitions;
}
