import { invalidPipeline, preview } from "../../base/errors.ts";
import type { PCollection } from "../collection.ts";
import { describeWindowing } from "../windows.ts";

export function checkCollections(collections: PCollection<unknown>[], step: string): void {
  for (const collection of collections) {
    if (!collection?.outputs || collection.graph !== collections[0].graph) {
      throw invalidPipeline(`${step} takes collections of one pipeline, and was given ${preview(collection)}.`);
    }
  }
  const windowings = new Set(collections.map((collection) => describeWindowing(collection.traits.windowing)));
  if (windowings.size > 1) {
    throw invalidPipeline(
      `${step} cannot put together collections with different windows or triggers: ${[...windowings].join(" and ")}. Give each the same windowInto first.`,
    );
  }
}

/** A collection is a list of outputs, so flattening adds no node. */
export function flatten<T>(collections: PCollection<T>[]): PCollection<T> {
  checkCollections(collections, "flatten");
  const traits = collections.map((collection) => collection.traits);
  const allowedLatenessMs = Math.max(...traits.map(({ windowing }) => windowing.allowedLatenessMs));
  return collections[0].with({
    outputs: collections.flatMap((collection) => collection.outputs),
    traits: {
      bounded: traits.every(({ bounded }) => bounded),
      grouped: traits.some(({ grouped }) => grouped),
      repeats: traits.some(({ repeats }) => repeats),
      windowing: { ...traits[0].windowing, allowedLatenessMs },
    },
  });
}
