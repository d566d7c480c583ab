import { invalidPipeline, preview } from "../../base/errors.ts";
import type { SinkNode } from "../../plan/graph.ts";
import type { Sink } from "../../runtime/sink.ts";
import type { PCollection } from "../collection.ts";
import { DEFAULT_WINDOWING } from "../windows.ts";
import { type NameOptions, readyFor, reshuffle, sidesFor } from "./step.ts";

export function write<T, Result>(input: PCollection<T>, sink: Sink<T, Result>, options: NameOptions = {}): Result {
  if (typeof sink?.open !== "function") {
    throw invalidPipeline(`write needs a sink, such as toBigQuery(…) or toFiles(…), and was given ${preview(sink)}.`);
  }
  const { graph } = input;
  const name = graph.claim(sink.kind, options.name);
  const sides = sidesFor(input, name, sink.sides);
  const { outputs: inputs, traits } = readyFor(input, sides, options.name);
  const node = graph.push<SinkNode>({
    role: "sink",
    name,
    label: sink.label,
    inputs,
    traits,
    sink: sink as Sink,
    sides,
    displayData: options.displayData,
  });
  sink.check?.(node, graph);
  return sink.result(<U>(tag: string) => {
    if (sink.fusedOutputs?.includes(tag)) return input.outputOf<U>(node, tag);
    const fromActor = { bounded: traits.bounded, grouped: true, windowing: DEFAULT_WINDOWING };
    return reshuffle(input.outputOf<U>(node, tag, fromActor), "reshuffle", { name: `${name}/${tag}` });
  });
}
