import type { DeadLetters } from "../../runtime/bundle/dead-letters.ts";
import type { LoadedWork } from "../../runtime/protocol/work.ts";

export type Letters = LoadedWork<DeadLetters>;

export const NO_STAGE = "The pipeline no longer has the stage that set them aside. Give its first step its old name.";

export const scopeOf = ({ id }: Letters): string => id.split("~")[1];

/** A letter that covers no row, as that of a failed `afterLoad` does, counts as one. */
export const countOf = (documents: Letters[]): number =>
  documents.reduce((sum, { data }) => sum + Math.max(data.count, 1), 0);

/** What a replay has set going. The functions do the rest. */
export class ReplayReport {
  /** Rows that were sent through again. */
  rows = 0;
  /** Files that were set aside whole, and are being read again. */
  files = 0;
  /** Parked tasks that were woken. */
  unparked = 0;
  /** Dead letters that cannot be replayed, by the reason. */
  readonly staying: Record<string, number> = {};
  /** The bounded run that is doing it. */
  runId?: string;

  stay(why: string, rows: number): void {
    if (rows > 0) this.staying[why] = (this.staying[why] ?? 0) + rows;
  }
}
