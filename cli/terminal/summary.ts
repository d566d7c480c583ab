import { isMissingParam } from "../../core/model/params.ts";
import { splitCounts } from "../../core/operations/status/progress.ts";
import type { RunResult } from "../../functions/host/drive.ts";
import { EXIT } from "../options.ts";
import { counted, grouped, print, say } from "./output.ts";
import { describeDuration } from "./progress.ts";

export interface SummaryOptions {
  json?: boolean;
  elapsedMs: number;
  /** More for `--json` to print. It is read when the run has ended. */
  extra?: object;
  /** Whether to leave the totals unsaid if no row moved. */
  isQuietWhenIdle?: boolean;
  /** What else to say of a run that has not failed. */
  notes?: string[];
}

/** How `describeDeadLetter` starts. An error that fails a whole task says "Step". */
const A_BAD_ROW = /(?:^|, |The first: )step "/;

/** Says how a run ended, and gives the exit status. */
export async function summarize(
  result: RunResult,
  { json, elapsedMs, extra, isQuietWhenIdle, notes = [] }: SummaryOptions,
): Promise<number> {
  const { parked, held } = result;
  const error = result.error ?? parked.map(({ envelope }) => envelope.error).find(isMissingParam);
  const { totals, counters } = splitCounts(result.counts);
  const { rowsRead, rowsWritten, deadLetters, filesHeld, filesRead, rowsReplayed } = totals;
  if (json)
    await print(
      `${JSON.stringify({ ...totals, parked: parked.length, held: held.length, counters, error, ...extra })}\n`,
    );
  if (error !== undefined) {
    say(error);
    if (A_BAD_ROW.test(error) && !rowsWritten)
      say("Nothing was written. Mend the cause, or allow such rows to be set aside with --max-bad-rows N.");
    return isMissingParam(error) ? EXIT.usage : EXIT.failed;
  }

  const files = filesRead ? ` from ${counted(filesRead, "file")}` : "";
  const took =
    rowsReplayed && !rowsRead ? `Replayed ${counted(rowsReplayed, "row")}` : `Read ${counted(rowsRead, "row")}${files}`;
  if (!isQuietWhenIdle || rowsRead || rowsWritten || rowsReplayed)
    say(`${took} and wrote ${grouped(rowsWritten)} in ${describeDuration(elapsedMs)}.`);
  for (const [name, amount] of Object.entries(counters)) say(`  ${name}: ${amount}`);
  for (const note of notes) say(note);
  if (deadLetters > 0)
    say(
      `Set aside: ${counted(deadLetters, "row")}. "weirflow dead-letters" says why, and "weirflow replay" tries again.`,
    );
  if (filesHeld > 0)
    say(`Held: ${counted(filesHeld, "file")} that changed after loading. "weirflow dead-letters" gives the choices.`);
  if (parked.length > 0)
    say(
      `Parked: ${counted(parked.length, "task")}. Mend the cause, then run "weirflow replay". The first: ${parked[0].envelope.error}`,
    );
  if (held.length > 0)
    say(
      `Held: ${counted(held.length, "task")} for steps that this pipeline no longer has. Roll it back to finish them.`,
    );
  return deadLetters + filesHeld + parked.length + held.length > 0 ? EXIT.setAside : EXIT.done;
}
