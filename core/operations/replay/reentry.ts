import { getOrCreate } from "../../base/values.ts";
import type { Format } from "../../formats/format.ts";
import type { GraphNode } from "../../plan/graph.ts";
import { type Lane, type Plan, stepOfLane } from "../../plan/plan.ts";
import { type StepMark, stepMarks } from "../../plan/step-marks.ts";
import { DEAD_LETTERS_OUTPUT, type DeadLetter } from "../../runtime/bundle/dead-letters.ts";
import { OUTSIDE_LETTERS_OUTPUT } from "../../runtime/bundle/outside-letters.ts";
import { Revisions } from "./revisions.ts";

/** Where a dead letter goes back into a stage, or why it cannot. */
export type Reentry =
  /** Its element is given to `node` again. */
  | { type: "element"; node: GraphNode }
  /** Its row is read again, and comes out of the source. */
  | { type: "row"; node: GraphNode; reread: (raw: string, rawContext: unknown) => unknown }
  /** Its file, which was set aside whole, is read again. */
  | { type: "file" }
  | { type: "stays"; why: string };

/** The lane that made some letters, even if its windows or its format have been changed since. */
export function laneOfLetters(plan: Plan, laneKey: string): Lane | undefined {
  const namesakes = plan.lanes.filter(({ key }) => stepOfLane(key) === stepOfLane(laneKey));
  return plan.laneByKey(laneKey) ?? (namesakes.length === 1 ? namesakes[0] : undefined);
}

const LETTER_OUTPUTS = [DEAD_LETTERS_OUTPUT, OUTSIDE_LETTERS_OUTPUT];

/** `node` and all that its elements reach. */
export function reachedFrom(plan: Plan, node: GraphNode): GraphNode[] {
  const reached = new Set([node]);
  for (const each of plan.nodes) {
    if (each.inputs.some((input) => !LETTER_OUTPUTS.includes(input.tag) && reached.has(input.node))) reached.add(each);
  }
  return [...reached];
}

/** Judges the letters of one lane. The command and the task both ask it, so they agree. */
export function reentries(plan: Plan, lane: Lane): (letter: DeadLetter) => Reentry {
  const byRevision = new Map<string | undefined, Map<string, Reentry>>();
  return (letter) => {
    const { step, element, row, marks } = letter;
    const known = getOrCreate(byRevision, marks, () => new Map<string, Reentry>());
    const key = `${element ? "element" : row === undefined ? "nothing" : "row"} ${step}`;
    return getOrCreate(known, key, () => judge(plan, lane, letter));
  };
}

/** The step of this lane that takes the place of the one that set the letter aside. */
function entryOf(plan: Plan, lane: Lane, { step, marks }: DeadLetter): GraphNode | undefined {
  const nodes = [lane.node, ...lane.steps, ...lane.downstream.map((next) => next.node)];
  const parse = (text: string): StepMark[] => JSON.parse(text) as StepMark[];
  const names =
    marks === undefined || marks === stepMarks(plan)
      ? [step]
      : new Revisions(parse(marks), parse(stepMarks(plan))).entriesFor(step);
  return names.flatMap((name) => nodes.filter((node) => node.name === name))[0];
}

function judge(plan: Plan, lane: Lane, letter: DeadLetter): Reentry {
  const stays = (why: string): Reentry => ({ type: "stays", why });
  const { step } = letter;
  const [hasElement, hasRow] = [letter.element !== undefined, letter.row !== undefined];
  const node = entryOf(plan, lane, letter);
  if (!node)
    return stays(
      plan.nodes.some(({ name }) => name === step)
        ? `The steps have changed, and it is not clear which one was "${step}". Give the step that is to take them { name: "${step}" }, and another name to the one that "weirflow graph" now calls that.`
        : `The stage has no step "${step}" any more. Give the step that replaces it { name: "${step}" }.`,
    );
  const total = reachedFrom(plan, node).find(({ role }) => role === "group" || role === "view");
  if (total && node.traits.bounded)
    return stays(
      `"${total.name}" has finished without them, and more rows would give a second, partial result. Run the pipeline again.`,
    );

  if (node.role !== "source")
    return hasElement ? { type: "element", node } : stays(`What "${step}" was given could not be stored.`);
  const { format } = node.source as { format?: Format<unknown> };
  if (!hasRow && format && letter.file !== undefined && node.traits.bounded) return { type: "file" };
  if (!hasRow || !format?.reread) return stays(`"${step}" cannot read one row on its own. Mend it at its source.`);
  return { type: "row", node, reread: format.reread.bind(format) };
}
