import { preview, WeirflowError } from "../../base/errors.ts";
import { isPromiseLike } from "../../base/values.ts";
import type { Context, Receiver } from "../../model/context.ts";
import type { ProcessContext, WindowedValue } from "../../model/do-fn.ts";
import { isWindow } from "../../model/windows.ts";
import { type AnyDoFn, MAIN_OUTPUT, type Operation, type StepNode } from "../../plan/graph.ts";
import type { Lane, Plan } from "../../plan/plan.ts";
import { addressOf } from "../protocol/work.ts";
import type { Runtime } from "../runtime.ts";
import type { Bundle } from "./bundle.ts";
import { allOutputs, callEach, type Gathered, sendAll } from "./calls.ts";
import { copyOutput, naming } from "./step-error.ts";

type ParDoNode = StepNode & { operation: Extract<Operation, { type: "parDo" }> };

/** The outputs of one call. */
interface Emitted {
  main: Gathered;
  tagged: [tag: string, value: unknown][];
}

const HOOKS = ["setup", "startBundle", "finishBundle", "teardown"] as const;

const turns = new WeakMap<Plan, Promise<unknown>>();
const setUp = new WeakSet<AnyDoFn>();

function withLifeCycle(lane: Lane | undefined): ParDoNode[] {
  const steps = (lane?.steps ?? []).filter((step): step is ParDoNode => step.operation.type === "parDo");
  return steps.filter(({ operation }) => HOOKS.some((hook) => hook in operation.fn));
}

/** Runs one invocation of a stage. A DoFn keeps its bundle in its fields, so those that use one take turns. */
export function usingDoFns(runtime: Runtime, workId: string, invocation: () => Promise<void>): Promise<void> {
  const { plan } = runtime;
  const steps = withLifeCycle(plan.laneByKey(addressOf(workId).laneKey));
  if (steps.length === 0) return invocation();
  const turn = (turns.get(plan) ?? Promise.resolve()).then(invocation).finally(() => tearDown(runtime, steps));
  turns.set(plan, Promise.allSettled([turn]));
  return turn;
}

async function tearDown(runtime: Runtime, steps: ParDoNode[]): Promise<void> {
  for (const { name, operation } of steps) {
    try {
      if (setUp.delete(operation.fn)) await operation.fn.teardown?.();
    } catch {
      // The bundle is settled by now, and the error itself may quote a row.
      runtime.log({ severity: "WARNING", event: "teardown-failed", message: `The teardown of "${name}" threw.` });
    }
  }
}

function runningIn({ runtime, scope, lane }: Bundle): ParDoNode[] {
  return withLifeCycle(lane).filter((step) => runtime.plan.runsIn(scope, step));
}

export async function startDoFns(bundle: Bundle): Promise<void> {
  for (const step of runningIn(bundle)) await naming(step, start(step.operation.fn));
}

async function start(fn: AnyDoFn): Promise<void> {
  if (!setUp.has(fn)) {
    setUp.add(fn);
    await fn.setup?.();
  }
  const returned: unknown = await fn.startBundle?.();
  if (typeof returned === "object" && returned && (Symbol.iterator in returned || Symbol.asyncIterator in returned)) {
    throw new WeirflowError("failed", "startBundle cannot have outputs. Emit them from process or finishBundle.");
  }
}

/** In the order of the graph, so that what one DoFn emits last still reaches the next. */
export async function finishDoFns(bundle: Bundle): Promise<void> {
  for (const step of runningIn(bundle)) {
    await naming(step, finish(step, bundle));
    await bundle.drain();
  }
}

async function finish(step: ParDoNode, bundle: Bundle): Promise<void> {
  const at = bundle.newContext();
  const tagged: Emitted["tagged"] = [];
  const returned = await step.operation.fn.finishBundle?.({ count: at.count, emit: emitter(step, tagged) });
  const receiverOf = (tag: string): Receiver => {
    const next = bundle.output(step, tag);
    return (output) => {
      const { value, timestamp, window } = (output ?? {}) as Partial<WindowedValue<unknown>>;
      if (!Number.isFinite(timestamp) || !isWindow(window)) {
        throw new WeirflowError("failed", `finishBundle gave ${preview(output)}. Give { value, timestamp, window }.`);
      }
      next(value, { ...at, timestamp: timestamp!, window });
    };
  };
  sender(step, bundle, receiverOf)({ main: await allOutputs(returned ?? []), tagged }, at);
}

function emitter({ operation: { tags } }: ParDoNode, tagged: Emitted["tagged"]): (tag: string, value: unknown) => void {
  return (tag, value) => {
    if (tags.includes(tag)) return void tagged.push([tag, value]);
    throw new WeirflowError(
      "bad-row",
      `It emitted to ${preview(tag)}, which is not declared. Add that tag to outputs.`,
    );
  };
}

function sender(
  step: ParDoNode,
  bundle: Bundle,
  receiverOf: (tag: string) => Receiver,
): (emitted: Emitted, at: Context<unknown>) => void {
  const sendMain = sendAll(step, bundle, receiverOf(MAIN_OUTPUT));
  const receivers = new Map(step.operation.tags.map((tag) => [tag, receiverOf(tag)]));
  return ({ main, tagged }, at) => {
    // The outputs of one call may share objects, and go down different branches.
    const mayShare = tagged.length > 1 || !Array.isArray(main) || main.length > 0;
    for (const [tag, value] of tagged) receivers.get(tag)!(mayShare ? copyOutput(step, value) : value, at);
    sendMain(main, at);
  };
}

export function openParDo(node: StepNode, bundle: Bundle): Receiver {
  const step = node as ParDoNode;
  const { fn } = step.operation;
  const send = sender(step, bundle, (tag) => bundle.output(step, tag));
  const gather = (returned: unknown): Gathered | Promise<Gathered> => allOutputs(returned ?? []);

  const process = (value: unknown, context: Context<unknown>): Emitted | PromiseLike<Emitted> => {
    const tagged: Emitted["tagged"] = [];
    const own = context as ProcessContext<unknown, Record<string, object>>;
    own.emit = emitter(step, tagged);
    const returned = fn.process(value, own);
    const main = isPromiseLike(returned) ? returned.then(gather) : gather(returned);
    return isPromiseLike(main) ? main.then((all) => ({ main: all, tagged })) : { main, tagged };
  };
  return callEach<Emitted>(step, bundle, process, undefined, (emitted, _, at) => send(emitted, at));
}
