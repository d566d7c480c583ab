import { SECOND_MS } from "../../core/base/time.ts";
import { type Progress, readProgress } from "../../core/operations/status/progress.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import { counted, grouped } from "./output.ts";

export function describeDuration(durationMs: number): string {
  const seconds = durationMs / SECOND_MS;
  if (seconds < 90) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** One line on how far the work has come since `first`. */
export function describeProgress(first: Progress, now: Progress, elapsedMs: number): string {
  const rows = Math.max(now.rowsRead - first.rowsRead, 0);
  const files = now.filesRead - first.filesRead;
  const pieces = now.piecesRead - first.piecesRead;
  const parts = [`${counted(rows, "row")} read`];
  if (files + now.filesLeft > 0)
    parts.unshift(`${grouped(files)} of ${counted(files + now.filesLeft, "file")}${now.hasMore ? " or more" : ""}`);
  if (now.piecesLeft === 0) return [...parts, `${grouped(now.rowsWritten - first.rowsWritten)} written`].join(", ");
  if (rows > 0) parts.push(`${grouped((rows / elapsedMs) * SECOND_MS)} rows/s`);
  if (pieces > 0 && !now.hasMore) parts.push(`about ${describeDuration((elapsedMs / pieces) * now.piecesLeft)} left`);
  return parts.join(", ");
}

/** Shows progress while `work` goes on: one line redrawn on a terminal, and a line now and then anywhere else. */
export async function withProgress<T>(runtime: Runtime, work: () => Promise<T>): Promise<T> {
  const { stderr } = process;
  const startedAt = runtime.clock.now();
  const first = await readProgress(runtime, "before");
  let isOver = false;
  const show = async (): Promise<void> => {
    const line = describeProgress(first, await readProgress(runtime), runtime.clock.now() - startedAt);
    if (!isOver) stderr.write(stderr.isTTY ? `\r\x1b[K${line.slice(0, (stderr.columns || 80) - 1)}` : `${line}\n`);
  };
  const showAfter = (waitMs: number): void => {
    const again = (): void => showAfter(stderr.isTTY ? SECOND_MS / 2 : 5 * SECOND_MS);
    // A reading that fails costs one line. The work itself reports whatever is wrong.
    setTimeout(() => void (isOver || show().then(again, again)), waitMs).unref();
  };
  showAfter(stderr.isTTY ? SECOND_MS / 4 : 2 * SECOND_MS);
  try {
    return await work();
  } finally {
    isOver = true;
    if (stderr.isTTY) stderr.write("\r\x1b[K");
  }
}
