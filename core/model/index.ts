export type { DisplayData } from "../plan/graph.ts";
export { type DeadLetterRow, deadLetterSchema } from "../runtime/bundle/dead-letters.ts";
export type { Need } from "../runtime/needs.ts";
export type { PCollection } from "./collection.ts";
export type { CombineContext, CombineFn, Combiner } from "./combine-fn.ts";
export { combiners } from "./combiners.ts";
export type { Context, FileInfo, Pane } from "./context.ts";
export {
  type DoFn,
  type FinishBundleContext,
  output,
  type OutputType,
  type ProcessContext,
  type WindowedValue,
} from "./do-fn.ts";
export { type Params, type Pipeline, pipeline, type PipelineOptions, type Root } from "./pipeline.ts";
export {
  type OffsetRange,
  offsetRangeTracker,
  type RestrictionTracker,
  type SplittableDoFn,
  type SplittableProcess,
  splitOffsetRange,
} from "./splittable.ts";
export type { StatefulContext, StatefulDoFn } from "./stateful-do-fn.ts";
export { coGroupByKey } from "./transforms/co-group.ts";
export type { CombineOptions, GlobalCombineOptions } from "./transforms/combine.ts";
export type { GroupOptions } from "./transforms/group.ts";
export type { SplittableOptions } from "./transforms/par-do.ts";
export type { NameOptions, StepOptions } from "./transforms/step.ts";
export type { ViewOptions } from "./transforms/views.ts";
export type { WindowOptions } from "./transforms/window-into.ts";
export {
  afterAll,
  afterAny,
  afterCount,
  afterEach,
  afterProcessingTime,
  afterWatermark,
  orFinally,
  repeatedly,
  type Trigger,
} from "./triggers.ts";
export type { View } from "./view.ts";
export { fixedWindows, globalWindow, sessions, slidingWindows, type Window, type WindowFn } from "./windows.ts";
