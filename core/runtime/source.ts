import type { FileInfo } from "../model/context.ts";
import type { SplittableDoFn } from "../model/splittable.ts";
import type { Graph, SourceNode } from "../plan/graph.ts";
import type { Lane } from "../plan/plan.ts";
import type { Write } from "../ports/documents.ts";
import type { Rejection } from "./bundle/dead-letters.ts";
import type { Need } from "./needs.ts";
import type { Runtime } from "./runtime.ts";

/** Where some work's rows came from. It travels with them until the first GroupByKey. */
export interface Origin {
  /** The key of the source's lane. */
  source: string;
  landedAt: number;
  file?: FileInfo & { checksum?: string };
  /** Counts how often this generation of the file has been read again on request. */
  revision?: number;
  /** Set on rows that a replay sends after the rest of their file, which they add to and never replace. */
  isReplay?: boolean;
  /** Shared by things whose outputs go on in one commit, such as the files of a folder. */
  batch?: string;
}

/** One thing for a source to read, such as a file. */
export interface Seed<Element> extends Omit<Origin, "source"> {
  element: Element;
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

/** What a source does with an element once its rows have left the pipeline, such as moving a file away. */
export interface Aftercare<Subject = unknown> {
  isDue(place: SourcePlace, subject: Subject): Promise<boolean>;
  /** It may be called more than once. */
  run(place: SourcePlace, subject: Subject): Promise<void>;
}

/** Finds elements, and reads each with a splittable DoFn. Nothing from an element goes on until all of it is read. */
export interface Source<T = unknown, Element = unknown> {
  /** The step's name, unless the user gives one. */
  readonly name: string;
  /** What it reads, as `weirflow graph` shows it. */
  readonly label: string;
  /** Whether it ends. One source that does not makes the pipeline event-driven. */
  readonly bounded: boolean;
  /** Stored tasks are read only by a source with the same fingerprint. */
  readonly fingerprint: string;
  /** How far an unbounded source's watermark trails its event times. */
  readonly watermarkDelayMs?: number;
  /** What it uses outside the pipeline. A deployment is granted these and no more. */
  readonly needs?: readonly Need[];
  /** Whether it only sets other steps going, so that what it emits does not count as rows read. */
  readonly isImpulse?: boolean;
  /** For a source that keeps a ledger of files: what a changed one does to its earlier rows. */
  readonly onChange?: "hold" | "append" | "replace";
  /** Whether one dead letter sets aside all of its element's rows. */
  readonly isAllOrNothing?: boolean;
  /** Refuses, once the whole pipeline is built, what cannot work. */
  check?(node: SourceNode, graph: Graph): void;
  /** What it does with an element whose rows have left the pipeline. By default nothing. */
  readonly aftercare?: Aftercare;
  /** For an unbounded source that knows its own watermark. */
  watermark?(place: SourcePlace): Promise<number>;
  /** One page of what there is to read now. A `cursor` in the answer asks for another call with it, after `resumeAfterMs`. */
  enumerate(
    place: SourcePlace,
    cursor: string | undefined,
  ): Promise<Admission<Element> & { cursor?: string; resumeAfterMs?: number }>;
  /** Turns each element that `enumerate` finds into rows. */
  readonly reader: SplittableDoFn<Element, T, unknown, unknown, SourceProcess>;
  /** Deletes what a bounded source made in order to read. It may be called more than once. */
  cleanUp?(place: SourcePlace): Promise<void>;
  /** What else commits with an element's outputs. */
  finish?(place: SourcePlace, element: Element, summary: ReadSummary): Promise<Admission<Element>>;
}
