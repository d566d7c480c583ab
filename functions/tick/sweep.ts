import { MINUTE_MS } from "../../core/base/time.ts";
import { stagingPrefixes, sweepStaging } from "../../core/runtime/protocol/garbage.ts";
import { readRecord, tryCommit } from "../../core/runtime/protocol/records.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";

/** A listing is billed, so an idle pipeline rests between passes to stay within the free tier. */
const REST_MS = 30 * MINUTE_MS;

/** Where each pass over a prefix has got to. */
interface SweepRecord {
  passes: Record<string, { after: string } | { restUntil: number }>;
}

/** Looks at one page of a prefix, and gives the cursor of the next. */
type Pass = (after: string | undefined) => Promise<string | undefined>;

function passesOf(runtime: Runtime): [string, Pass][] {
  return stagingPrefixes(runtime).map((prefix) => [prefix, (after) => sweepStaging(runtime, prefix, after)]);
}

/** Takes each pass one page further. */
export async function sweep(runtime: Runtime): Promise<void> {
  const stored = await readRecord<SweepRecord>(runtime.documents, "runs", "sweep");
  const now = runtime.clock.now();
  const passes: SweepRecord["passes"] = {};
  let hasMoved = false;
  for (const [name, pass] of passesOf(runtime)) {
    const position = (passes[name] = stored.value?.passes[name] ?? { restUntil: 0 });
    if ("restUntil" in position && now < position.restUntil) continue;
    const after = await pass("after" in position ? position.after : undefined);
    passes[name] = after === undefined ? { restUntil: now + REST_MS } : { after };
    hasMoved = true;
  }
  if (hasMoved) await tryCommit(runtime.documents, [stored.replace({ passes })]);
}
