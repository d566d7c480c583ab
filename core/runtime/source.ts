import type { FileInfo } from "../model/context.ts";
import type { SplittableDoFn } from "../model/splittable.ts";
import type { SourceNode } from "../plan/graph.ts";
import type { Lane } from "../plan/plan.ts";
import type { Write } from "../ports/documents.ts";
import type { Rejection } from "./bundle/dead-letters.ts";
import type { Runtime } from "./runtime.ts";

/** Where some work's rows came from. It travels with them until the first GroupByKey. */
export interface Origin {
  /** The key of the source's lane. */
  source: string;
  landedAt: number;
  file?: FileInfo & { checksum?: string };
}

/** One thing for a source to read, such as a file. */
export interface Seed<Element> {
  element: Element;
  landedAt: number;
  file?: Origin["file"];
}

/** Things to read, and the writes that record them. They commit together. */
export interface Admission<Element> {
  seeds: Seed<Element>[];
  writes?: Write[];
}

export interface SourcePlace {
  runtime: Runtime;
  scope: string;
  lane: Lane<SourceNode>;
}

/** What a source's reader may do beyond any splittable DoFn. */
export interface SourceProcess extends SourcePlace {
  /** Sets aside one row that could not be read. */
  reject(rejection: Rejection): void;
  timeIsShort(): boolean;
}

export interface ReadSummary {
  rowsRead: number;
  deadLetters: number;
  /** Why none of its rows went on, if the reader threw a `bad-file` error. */
  failure?: string;
}

/** Finds elements, and reads each with a splittable DoFn. Nothing from an element goes on until all of it is read. */
export interface Source<T = unknown, Element = unknown> {
  /** The step's name, unless the user gives one. */
  readonly name: string;
  readonly label: string;
  readonly bounded: boolean;
  /** Stored tasks are read only by a source with the same fingerprint. */
  readonly fingerprint: string;
  /** How far an unbounded source's watermark trails its event times. */
  readonly watermarkDelayMs?: number;
  /** One page of what there is to read now. A `cursor` in the answer asks for another call with it. */
  enumerate(place: SourcePlace, cursor: string | undefined): Promise<Admission<Element> & { cursor?: string }>;
  readonly reader: SplittableDoFn<Element, T, unknown, unknown, SourceProcess>;
  /** What else commits with an element's outputs. */
  finish?(place: SourcePlace, element: Element, summary: ReadSummary): Promise<Admission<Element>>;
}
