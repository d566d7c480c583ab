export type { DeadLetter } from "../core/runtime/bundle/dead-letters.ts";
export type { CollectedElement } from "./instrument.ts";
export type { Row, TableContents } from "./memory-project.ts";
export type { PipelineResult } from "./result.ts";
export { elementsOf, runPipeline, type TestOptions, valuesOf } from "./run-pipeline.ts";
export { type TestStream, testStream, type Time } from "./test-stream.ts";
