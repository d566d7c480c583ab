/// <reference types="node" preserve="true" />
export { type ErrorCode, WeirflowError } from "./base/errors.ts";
export type { Duration } from "./base/time.ts";
export * from "./bigquery/index.ts";
export * from "./formats/index.ts";
export * from "./io/files/index.ts";
export * from "./io/pubsub/index.ts";
export * from "./model/index.ts";
export type { Sink } from "./runtime/sink.ts";
export type { Source } from "./runtime/source.ts";
