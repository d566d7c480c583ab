import { likeness, type StepMark } from "../../plan/step-marks.ts";

const reads = (step: StepMark, name: string, tag?: string): boolean =>
  step.inputs.some((input) => input[0] === name && (tag === undefined || input[1] === tag));

/** Two revisions of a pipeline. A number in a step's name says nothing across them: `map2` may have become `map3`. */
export class Revisions {
  readonly #before: StepMark[];
  readonly #after: StepMark[];
  /** What each old step has become, by its old name, where that is known. */
  readonly #successors = new Map<string, StepMark | undefined>();

  constructor(before: StepMark[], after: StepMark[]) {
    this.#before = before;
    this.#after = after;
    for (const old of before) this.#successors.set(old.name, this.#sameAs(old) ?? this.#mended(old));
  }

  /** The steps that may be given what `name` was given, best first. None, unless that is clear. */
  entriesFor(name: string): string[] {
    const old = this.#before.find((step) => step.name === name);
    if (!old) return [];
    const successor = this.#successors.get(name);
    // The user has settled it.
    if (old.numberedAs !== undefined && successor && successor.numberedAs === undefined) return [successor.name];
    const isPlausible = successor && (this.#sameAs(old) !== undefined || this.#stillFollows(old, successor));
    return [this.#inItsPlace(old, successor), isPlausible ? successor : undefined].flatMap((step) => step?.name ?? []);
  }

  /** The step that has been given its name, or else the only one with its code. */
  #sameAs(old: StepMark): StepMark | undefined {
    const named = this.#after.find(({ name, numberedAs }) => name === old.name && numberedAs === undefined);
    if (named || old.numberedAs === undefined) return named;
    const [were, are] = this.#peersOf(old).map((peers) => peers.filter(({ code }) => code === old.code));
    return were.length === 1 && are.length === 1 ? are[0] : undefined;
  }

  /** The step in the same position among as many of its kind, unless either is more like another. */
  #mended(old: StepMark): StepMark | undefined {
    const [were, are] = this.#peersOf(old);
    if (old.numberedAs === undefined || were.length !== are.length) return undefined;
    const step = are[were.indexOf(old)];
    const closest = Math.max(...are.map((each) => likeness(old, each)), ...were.map((each) => likeness(each, step)));
    const isTaken = were.some((each) => this.#sameAs(each) === step);
    return !isTaken && likeness(old, step) >= closest ? step : undefined;
  }

  #peersOf({ numberedAs }: StepMark): StepMark[][] {
    return [this.#before, this.#after].map((steps) => steps.filter((step) => step.numberedAs === numberedAs));
  }

  #stillFollows(old: StepMark, step: StepMark): boolean {
    return old.inputs.every(([name]) => {
      const producer = this.#successors.get(name);
      return !producer || this.#from(producer).includes(step);
    });
  }

  /**
   * The new step that reads what `old` read, if the step that made that is as it was. It was put in front of `old`, or
   * is `old` rewritten, so an element that goes in there is treated as a fresh one would be.
   */
  #inItsPlace(old: StepMark, successor: StepMark | undefined): StepMark | undefined {
    if (old.inputs.length !== 1) return undefined;
    const [[name, tag]] = old.inputs;
    const producer = this.#successors.get(name);
    const { code, inputs } = this.#before.find((step) => step.name === name)!;
    if (!producer || (inputs.length > 0 && producer.code !== code)) return undefined;
    const readers = this.#after.filter((step) => reads(step, producer.name, tag));
    // The other branches have had the element, and must not get it again.
    const siblings = this.#before.filter((step) => step !== old && reads(step, name, tag));
    if (!siblings.every((step) => readers.includes(this.#successors.get(step.name)!))) return undefined;

    const known = new Set(this.#successors.values());
    const added = readers.filter((step) => !known.has(step));
    if (added.length !== 1 || (successor && readers.includes(successor))) return undefined;
    const below = this.#from(added[0]);
    if (successor) return below.includes(successor) ? added[0] : undefined;
    const bestOf = (isBelow: boolean): number =>
      Math.max(
        ...this.#after.flatMap((step) =>
          known.has(step) || below.includes(step) !== isBelow ? [] : likeness(old, step),
        ),
      );
    return old.numberedAs !== undefined && bestOf(true) > bestOf(false) ? added[0] : undefined;
  }

  /** A new step, and all that its elements reach. */
  #from(first: StepMark): StepMark[] {
    const reached = [first];
    for (const step of this.#after) if (reached.some(({ name }) => reads(step, name))) reached.push(step);
    return reached;
  }
}
