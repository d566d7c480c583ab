export type { GroupOptions, PCollection, StepOptions } from "./collection.ts";
export { type CombineFn, combiners } from "./combiners.ts";
export type { Context, FileInfo, Pane } from "./context.ts";
export { type Params, type Pipeline, pipeline, type PipelineOptions, type Root } from "./pipeline.ts";
export type { View } from "./view.ts";
export { fixedWindows, globalWindow, sessions, slidingWindows, type Window, type WindowFn } from "./windows.ts";
