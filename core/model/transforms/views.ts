import { invalidPipeline, preview, WeirflowError } from "../../base/errors.ts";
import { canonicalKey, ValueMap } from "../../base/keys.ts";
import { type Duration, toMilliseconds } from "../../base/time.ts";
import { getOrCreate } from "../../base/values.ts";
import type { ViewNode } from "../../plan/graph.ts";
import type { PCollection } from "../collection.ts";
import type { View } from "../view.ts";
import { asPair } from "./group.ts";
import { addHelper, type NameOptions } from "./step.ts";

/** The argument of `asArray`, `asMap` and the other steps that make a side input. */
export interface ViewOptions extends NameOptions {
  /** How often an event-driven pipeline reads this bounded side input anew. By default, only when it is redeployed. */
  refresh?: Duration;
}

export function asSingleton<T, Default>(
  input: PCollection<T>,
  options: ViewOptions & { default?: Default } = {},
): View<T | Default> {
  return singletonView(input, "default" in options ? () => options.default as Default : undefined, options);
}

export function singletonView<T>(
  input: PCollection<unknown>,
  whenEmpty: (() => T) | undefined,
  options: ViewOptions,
): View<T> {
  const name = input.graph.claim("asSingleton", options.name);
  const materialize = (values: unknown[]): T => {
    if (values.length === 1) return values[0] as T;
    if (values.length > 1) throw badView(name, `has ${values.length} elements. Combine them first, or use asArray`);
    if (whenEmpty) return whenEmpty();
    throw badView(name, "is empty. Give asSingleton a default");
  };
  return addView(input, { name, label: "asSingleton", materialize, slotOf: () => "" }, options);
}

export function asArray<T>(input: PCollection<T>, options: ViewOptions = {}): View<readonly T[]> {
  const name = input.graph.claim("asArray", options.name);
  return addView(input, { name, label: "asArray", materialize: (values) => values as T[] }, options);
}

export function asMap<K, V>(input: PCollection<unknown>, options: ViewOptions = {}): View<ReadonlyMap<K, V>> {
  const name = input.graph.claim("asMap", options.name);
  const materialize = (pairs: unknown[]): Map<K, V> => {
    const map = new ValueMap<K, V>();
    for (const [key, value] of pairs as [K, V][]) {
      if (map.has(key)) throw badView(name, `has the key ${preview(key)} twice. Combine its values, or use asMultimap`);
      map.set(key, value);
    }
    return map;
  };
  return addView(checkedPairs(input, name), { name, label: "asMap", materialize, slotOf: keyOf }, options);
}

export function asMultimap<K, V>(input: PCollection<unknown>, options: ViewOptions = {}): View<ReadonlyMap<K, V[]>> {
  const name = input.graph.claim("asMultimap", options.name);
  const materialize = (pairs: unknown[]): Map<K, V[]> => {
    const map = new ValueMap<K, V[]>();
    for (const [key, value] of pairs as [K, V][]) getOrCreate(map, key, () => []).push(value);
    return map;
  };
  return addView(checkedPairs(input, name), { name, label: "asMultimap", materialize }, options);
}

function keyOf(element: unknown): string {
  return canonicalKey(asPair(element)[0]);
}

/** A bad element is set aside where it is made, and so cannot spoil the view for every reader. */
function checkedPairs(input: PCollection<unknown>, view: string): PCollection<unknown> {
  return addHelper(input, `${view}/pairs`, "map", (element: unknown) => (keyOf(element), element));
}

function badView(name: string, problem: string): WeirflowError {
  return new WeirflowError("failed", `The side input "${name}" ${problem}.`);
}

function addView<T>(
  { graph, outputs: inputs, traits }: PCollection<unknown>,
  details: Pick<ViewNode, "name" | "label" | "slotOf"> & { materialize(values: unknown[]): T },
  { refresh, displayData }: ViewOptions,
): View<T> {
  const refuse = (problem: string): WeirflowError => invalidPipeline(`The side input "${details.name}" ${problem}.`);
  if (traits.windowing.windowFn.merges) {
    throw refuse("is in windows that merge, which no other window can be mapped to. Put it in fixed or global windows");
  }
  if (refresh !== undefined && !traits.bounded) throw refuse("is event-driven, so it is always fresh. Remove refresh");
  if (traits.repeats && !details.slotOf) {
    throw refuse("would count a row once for each accumulating pane. Use asMap or asSingleton, or discarding panes");
  }
  const refreshMs = refresh === undefined ? undefined : toMilliseconds(refresh, "refresh");
  return { node: graph.push({ role: "view" as const, inputs, traits, refreshMs, displayData, ...details }) };
}
