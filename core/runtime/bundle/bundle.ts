import { preview } from "../../base/errors.ts";
import { getOrCreate } from "../../base/values.ts";
import { type Context, NO_FIRING, type Receiver } from "../../model/context.ts";
import { GLOBAL_WINDOW } from "../../model/windows.ts";
import { type GraphNode, MAIN_OUTPUT, runsFused, type Sides } from "../../plan/graph.ts";
import { type Lane, type LaneNode, LIVE } from "../../plan/plan.ts";
import { stepMarks } from "../../plan/step-marks.ts";
import { ShuffleWriter } from "../group/shuffle-writer.ts";
import { TimestampWatch } from "../progress/source-clock.ts";
import type { Attempt } from "../protocol/attempt.ts";
import type { Block } from "../protocol/blocks.ts";
import type { Delivery } from "../protocol/delivery.ts";
import { readRun } from "../protocol/run-records.ts";
import type { Staging } from "../protocol/staging.ts";
import { type Counts, USER_COUNTER } from "../protocol/tallies.ts";
import type { Runtime } from "../runtime.ts";
import type { Writer } from "../sink.ts";
import type { Origin } from "../source.ts";
import { storedElement } from "../task.ts";
import { AsyncCalls } from "./async-calls.ts";
import { Backlog } from "./backlog.ts";
import {
  DEAD_LETTERS_OUTPUT,
  type DeadLetter,
  deadLetterRow,
  DeadLetterWriter,
  describeDeadLetter,
  elementDetails,
  letterFor,
} from "./dead-letters.ts";
import { finishDoFns, startDoFns } from "./do-fns.ts";
import { ElementWriter } from "./element-writer.ts";
import { SideInputs } from "./side-inputs.ts";
import { copyOutput, naming, StepError } from "./step-error.ts";
import { openStep } from "./steps.ts";

/** All that a bundle made. None of it counts until an attempt commits it. */
export interface BundleResult {
  deliveries: Delivery[];
  deadLetters: Block[];
  counts: Counts;
}

/** One pass of some elements through a stage's fused steps, which call one another directly. */
export class Bundle {
  readonly runtime: Runtime;
  readonly scope: string;
  readonly staging: Staging;
  readonly lane: Lane;
  readonly origin: Origin | undefined;
  /** The watermark that this work holds, which is where it stood when these elements came. */
  readonly hold: number | undefined;
  readonly calls = new AsyncCalls();
  readonly backlog = new Backlog();
  readonly timestamps: TimestampWatch;
  readonly counts: Counts = {};
  readonly #sides: SideInputs;
  readonly #letters: DeadLetterWriter;
  readonly #receivers = new Map<GraphNode, Receiver>();
  readonly #writers = new Map<GraphNode, Writer>();
  #maxBadRows: number | undefined;

  private constructor(attempt: Attempt, lane: Lane, sides: SideInputs) {
    this.runtime = attempt.runtime;
    this.scope = attempt.scope;
    this.staging = attempt.staging;
    this.lane = lane;
    this.origin = attempt.work.envelope.origin;
    this.hold = attempt.work.fields.hold;
    this.timestamps = new TimestampWatch(this.runtime.clock.now());
    this.#sides = sides;
    this.#letters = new DeadLetterWriter(attempt.staging);
  }

  static async open(attempt: Attempt, lane: Lane): Promise<Bundle> {
    const bundle = new Bundle(attempt, lane, await SideInputs.load(attempt.runtime, attempt.scope, lane));
    await startDoFns(bundle);
    return bundle;
  }

  /** A context for the root of the stage to fill in and reuse. */
  newContext(): Context {
    return {
      timestamp: 0,
      window: GLOBAL_WINDOW,
      pane: NO_FIRING,
      sides: {},
      file: this.origin?.file as Context["file"],
      line: 0,
      count: (name, amount = 1) => {
        if (!Number.isFinite(amount)) throw new RangeError(`The counter "${name}" cannot count ${preview(amount)}.`);
        this.count(USER_COUNTER + name, amount);
      },
    };
  }

  /** A copy of `at` that a callback may keep, with its side inputs. */
  contextFor(sides: Sides): (at: Context<unknown>) => Context<unknown> {
    if (Object.keys(sides).length === 0) return (at) => ({ ...at });
    const valuesIn = this.#sides.reader(sides);
    return (at) => ({ ...at, sides: valuesIn(at.window) });
  }

  count(name: string, amount = 1): void {
    this.counts[name] = (this.counts[name] ?? 0) + amount;
  }

  hasConsumers(node: GraphNode, tag: string): boolean {
    return this.runtime.plan.consumersOf(this.scope, node, tag).length > 0;
  }

  /** Hands elements to all that read this output. */
  output(node: GraphNode, tag = MAIN_OUTPUT): Receiver {
    const consumers = this.runtime.plan.consumersOf(this.scope, node, tag);
    if (consumers.length === 1) return this.input(consumers[0]);
    const branches = consumers.map((consumer) => {
      const receive = this.input(consumer);
      const onlyReads =
        consumer.role === "sink" && !consumer.sink.fusedOutputs?.some((each) => this.hasConsumers(consumer, each));
      return { receive, mayChange: !onlyReads || this.#writers.get(consumer)!.keepsValues === true };
    });
    // Those that only read go first, and the last may have the original.
    branches.sort((a, b) => Number(a.mayChange) - Number(b.mayChange));
    return (value, at) => {
      for (let i = 0; i < branches.length; i++) {
        const { receive, mayChange } = branches[i];
        receive(mayChange && i < branches.length - 1 ? copyOutput(node, value) : value, at);
      }
    };
  }

  /** Hands elements to one node. */
  input(node: GraphNode): Receiver {
    return getOrCreate(this.#receivers, node, () => {
      if (node.role === "step") return openStep(node, this);
      const writer = this.#openWriter(node);
      this.#writers.set(node, writer);
      return writer.push.bind(writer);
    });
  }

  /** Sets aside an element that `step` could not take. */
  reject(step: string, error: unknown, value: unknown, at: Context<unknown>): void {
    const letter = { ...letterFor(step, error), ...elementDetails(storedElement(value, at)) };
    // Where weirflow itself refused the element, the place to look is the line that added the step.
    const thrownAt = letter.thrownAt ?? this.runtime.plan.nodes.find(({ name }) => name === step)?.definedAt?.();
    if (thrownAt !== undefined) letter.thrownAt = thrownAt;
    if (at.file) Object.assign(letter, { file: at.file.uri, line: at.line });
    else if (Array.isArray(value) && value.length === 2) letter.key = preview(value[0]);
    if (!at.file || at.window.end !== GLOBAL_WINDOW.end) letter.window = at.window;
    this.setAside(letter);
  }

  /** `isNew` is false for a letter that a replay merely puts back. */
  setAside(letter: DeadLetter, isNew = true): void {
    const { plan, clock } = this.runtime;
    this.#letters.add(isNew ? { ...letter, marks: stepMarks(plan) } : letter);
    if (!isNew || !this.hasConsumers(this.lane.node, DEAD_LETTERS_OUTPUT)) return;
    // A letter about a letter is only kept, or there would be no end to them.
    if (plan.nodes.some((node) => node.name === letter.step && readsDeadLetters(node))) return;
    const at = { ...this.newContext(), timestamp: clock.now() };
    this.output(this.lane.node, DEAD_LETTERS_OUTPUT)(deadLetterRow(letter, at.timestamp), at);
  }

  /** Lets async steps catch up and writers write. The root calls it between chunks, which keeps memory flat. */
  async drain(): Promise<void> {
    do {
      await this.calls.settle(() => this.#flush());
      await this.#flush();
    } while (this.backlog.resume() || !this.calls.areSettled);
  }

  async finish(): Promise<BundleResult> {
    await this.drain();
    await finishDoFns(this);
    const deliveries: Delivery[] = [];
    for (const [node, writer] of this.#writers) {
      for (const delivery of await naming(node, writer.finish())) deliveries.push(delivery);
    }
    await this.#failIfTooManyBadRows();
    const { count } = this.#letters;
    this.count("deadLetters", count);
    // A source reports its own, once the whole file has been read.
    if (count > 0 && this.lane.node.role !== "source") {
      const message = `${count} rows were set aside.`;
      this.runtime.log({ severity: "WARNING", event: "dead-letters", message, stage: this.lane.node.name });
    }
    return {
      deliveries: [...deliveries, ...this.timestamps.deliveries(this.runtime, this.origin)],
      deadLetters: await this.#letters.finish(),
      counts: this.counts,
    };
  }

  #openWriter(node: LaneNode): Writer {
    const { plan } = this.runtime;
    if (node.role === "sink") return node.sink.open(this, plan.laneOf(node));
    if (node.role === "group") return new ShuffleWriter(this, plan.laneOf(node));
    return new ElementWriter(this, plan.laneOf(node));
  }

  async #flush(): Promise<void> {
    await this.#failIfTooManyBadRows();
    for (const [node, writer] of this.#writers) await naming(node, writer.flush());
    await this.#letters.flush();
  }

  async #failIfTooManyBadRows(): Promise<void> {
    const { count, first } = this.#letters;
    if (!first || this.scope === LIVE) return;
    this.#maxBadRows ??= (await readRun(this.runtime.documents)).value?.maxBadRows ?? 0;
    if (count <= this.#maxBadRows) return;
    const excess = this.#maxBadRows > 0 ? `More than ${this.#maxBadRows} rows are bad. The first: ` : "";
    throw new StepError("failed", excess + describeDeadLetter(first));
  }
}

function readsDeadLetters({ inputs }: GraphNode): boolean {
  return inputs.some(
    (input) => input.tag === DEAD_LETTERS_OUTPUT || (runsFused(input) && readsDeadLetters(input.node)),
  );
}
