import { Bag, type Part, valuesOf } from "../../base/bag.ts";
import { compile } from "../../base/compile.ts";
import { invalidPipeline } from "../../base/errors.ts";
import type { PCollection } from "../collection.ts";
import { known } from "../option-names.ts";
import { checkCollections, flatten } from "./flatten.ts";
import { addGroup, asPair, type GroupOptions } from "./group.ts";
import { addHelper } from "./step.ts";

type KeyedInputs = Record<string, PCollection<readonly [unknown, unknown]>>;
type KeyOf<Input> = Input extends PCollection<readonly [infer K, unknown]> ? K : never;
type ValueOf<Input> = Input extends PCollection<readonly [unknown, infer V]> ? V : never;

/**
 * An input's number, and then a place for each input, of which only its own is filled. So each place holds values of
 * one shape, which the shuffle stores as a column.
 */
type Tagged = [place: number, ...values: unknown[]];

/** Joins keyed collections: for each key and window, the values that each of them has. */
export function coGroupByKey<Inputs extends KeyedInputs>(
  inputs: Inputs,
  options: GroupOptions = {},
): PCollection<[KeyOf<Inputs[keyof Inputs]>, { [Name in keyof Inputs]: Iterable<ValueOf<Inputs[Name]>> }]> {
  known("coGroupByKey", options);
  const names = Object.keys(inputs ?? {});
  if (names.length === 0) throw invalidPipeline("coGroupByKey needs named collections, like { orders, customers }.");
  checkCollections(Object.values(inputs), `Step "${options.name ?? "coGroupByKey"}"`);
  const step = inputs[names[0]].graph.claim("coGroupByKey", options.name);
  // Sorted, so that stored state does not depend on the order in which the inputs are written.
  const stored = names.toSorted();
  const places = names.map((name) => stored.indexOf(name) + 1);

  const tagged = names.map((name, i) => {
    const place = places[i];
    const slots = stored.map((_, other) => (other + 1 === place ? "value" : "null"));
    const tag = compile<(value: unknown) => Tagged>(`(value) => [${place}, ${slots.join()}]`);
    return addHelper(inputs[name], `${step}/${name}`, "map", (element: unknown) => {
      const pair = asPair(element);
      return [pair[0], tag(pair[1])];
    });
  });
  const grouped = addGroup(flatten(tagged), step, { label: "coGroupByKey", layout: stored.join() }, options);
  return addHelper(grouped, `${step}/by input`, "map", ([key, values]: [unknown, Tagged[] | Bag]) => {
    const byName: Record<string, Iterable<unknown>> = {};
    for (let i = 0; i < names.length; i++) byName[names[i]] = valuesAt(values, places[i]);
    return [key, byName];
  });
}

function valuesAt(all: Tagged[] | Bag, place: number): Iterable<unknown> {
  if (Array.isArray(all)) return plainValuesAt(all, place);
  const bag = new Bag();
  for (const part of all.parts()) bag.add(partAt(part, place));
  return bag.values;
}

function plainValuesAt(all: Tagged[], place: number): unknown[] {
  const values: unknown[] = [];
  for (const slots of all) if (slots[0] === place) values.push(slots[place]);
  return values;
}

/** A column mostly comes from one input, and then none of its values need be made. */
function partAt(part: Part, place: number): Part {
  const columns = !Array.isArray(part) && part.type === "tuple" ? part.columns : [];
  const tags = columns.at(0);
  if (tags?.type === "number") {
    if (!tags.numbers.includes(place)) return [];
    if (tags.numbers.every((tag) => tag === place)) return columns[place];
  }
  return plainValuesAt(valuesOf(part) as Tagged[], place);
}
