import type { ViewNode } from "../plan/graph.ts";

/** A collection as a side input, which a callback sees as a `T`. */
export interface View<T> {
  /** Its place in the graph, which only weirflow reads. */
  readonly node: ViewNode & { materialize(values: unknown[]): T };
}

export type SideViews = Record<string, View<unknown>>;
export type NoSides = Record<never, never>;

/** What `context.sides` holds for these views. */
export type SideValues<S> = { [Name in keyof S]: S[Name] extends View<infer T> ? T : never };
