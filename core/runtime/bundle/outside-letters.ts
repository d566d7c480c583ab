// Held files, and what a destination refuses, are set aside where no stage runs. They reach `p.deadLetters()` through a
// stage of their own, by a task that commits with their letters.
import { NO_FIRING } from "../../model/context.ts";
import { GLOBAL_WINDOW } from "../../model/windows.ts";
import type { Lane } from "../../plan/plan.ts";
import type { Block } from "../protocol/blocks.ts";
import type { Delivery } from "../protocol/delivery.ts";
import type { StoredElement, Task } from "../task.ts";
import { type DeadLetter, deadLetterRow } from "./dead-letters.ts";

/** The output of a source or a sink that carries them. */
export const OUTSIDE_LETTERS_OUTPUT = "outside-letters";

/** None if nothing reads them, and then `store` is not called. */
export async function letterDeliveries(
  lane: Lane,
  letters: DeadLetter[],
  now: number,
  store: (elements: StoredElement[]) => Block | Promise<Block>,
): Promise<Delivery[]> {
  const at = { timestamp: now, window: GLOBAL_WINDOW, pane: NO_FIRING, line: 0 };
  const deliveries: Delivery[] = [];
  for (const { key: laneKey, node: reader } of lane.downstream) {
    if (!reader.inputs.some(({ node, tag }) => node === lane.node && tag === OUTSIDE_LETTERS_OUTPUT)) continue;
    const block = await store(letters.map((letter) => ({ ...at, value: deadLetterRow(letter, now) })));
    deliveries.push({ laneKey, items: [{ type: "elements", block } satisfies Task] });
  }
  return deliveries;
}
