import { Bag, type Part, valuesOf } from "../../base/bag.ts";
import { compile, propertyKey } from "../../base/compile.ts";
import { invalidPipeline } from "../../base/errors.ts";
import type { PCollection } from "../collection.ts";
import { known } from "../option-names.ts";
import { checkCollections, flatten } from "./flatten.ts";
import { addGroup, asPair, type GroupOptions } from "./group.ts";
import { addHelper } from "./step.ts";

type KeyedInputs = Record<string, PCollection<readonly [unknown, unknown]>>;
type KeyOf<Input> = Input extends PCollection<readonly [infer K, unknown]> ? K : never;
type ValueOf<Input> = Input extends PCollection<readonly [unknown, infer V]> ? V : never;

/** A value under the name of its input. The shuffle stores each shape as columns, so the name takes no room there. */
type Tagged = Record<string, unknown>;
type ByInput = Record<string, unknown[]>;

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

  const tagged = names.map((name) => {
    const tag = compile<(value: unknown) => Tagged>(`(value) => ({ ${propertyKey(name)}: value })`);
    return addHelper(inputs[name], `${step}/${name}`, "map", (element: unknown) => {
      const pair = asPair(element);
      return [pair[0], tag(pair[1])];
    });
  });
  const layout = names.toSorted().join();
  const grouped = addGroup(flatten(tagged), step, { label: "coGroupByKey", layout }, options);
  const noValues = compile<() => ByInput>(`() => ({ ${names.map((name) => `${propertyKey(name)}: []`).join()} })`);
  return addHelper(grouped, `${step}/by input`, "map", ([key, all]: [unknown, Tagged[] | Bag]) => [
    key,
    Array.isArray(all) ? addByInput(noValues(), all) : hugeByInput(all, noValues),
  ]);
}

function addByInput(byInput: ByInput, all: Tagged[]): ByInput {
  for (const tagged of all) for (const name in tagged) byInput[name].push(tagged[name]);
  return byInput;
}

function hugeByInput(all: Bag, noValues: () => ByInput): Record<string, Iterable<unknown>> {
  const bags = new Map(Object.keys(noValues()).map((name) => [name, new Bag()]));
  for (const part of all.parts()) {
    // A column mostly comes from one input, and then none of its values need be made.
    const byInput: [string, Part][] =
      !Array.isArray(part) && part.type === "record"
        ? [[part.names[0], part.columns[0]]]
        : Object.entries(addByInput(noValues(), valuesOf(part) as Tagged[]));
    for (const [name, values] of byInput) bags.get(name)!.add(values);
  }
  return Object.fromEntries([...bags].map(([name, bag]) => [name, bag.values]));
}
