import pMap from "p-map";
import { WeirflowError } from "../../base/errors.ts";
import { copyOf } from "../../base/values.ts";
import type { Context } from "../../model/context.ts";
import type { SinkNode } from "../../plan/graph.ts";
import { ServiceError } from "../../ports/service-error.ts";
import type { Bundle } from "../../runtime/bundle/bundle.ts";
import { keepInput, mayChangeInput } from "../../runtime/bundle/keep-input.ts";
import { PARALLEL_CALLS } from "../../runtime/protocol/garbage.ts";
import type { Destination, Destinations } from "./destinations.ts";
import { type FailRow, failedRowsOf } from "./failed-rows.ts";
import { refuseEscape } from "./spec-escape.ts";
import { overflowInto } from "../schema/unknown-fields.ts";

/** Checks a row and keeps it for writing. If it throws, the element is a failed row. */
export type RowReceiver = (row: unknown, at: Context<unknown>, element: unknown) => void;

/** Each becomes an inbox entry in one commit, which Firestore limits in size. */
const MAX_DESTINATIONS_PER_BUNDLE = 5000;

interface Route {
  name: string;
  receive: RowReceiver | undefined;
}

/** A route whose table is being looked up, and the elements that wait for it. */
interface Opening {
  start(): Promise<RowReceiver>;
  waiting: { element: unknown; row: unknown; at: Context<unknown> }[];
}

/** The half of a writer that every method shares: it picks each element's table, and makes its row. */
export class RowRouter {
  readonly #destinations: Destinations;
  readonly #bundle: Bundle;
  readonly #open: (destination: Destination) => RowReceiver | Promise<RowReceiver>;
  readonly #fail: FailRow;
  readonly #contextFor: (at: Context<unknown>) => Context<unknown>;
  readonly #needsContext: boolean;
  readonly #mayChange: boolean;
  readonly #routes = new Map<string, Route>();
  readonly #openings = new Map<Route, Opening>();
  #lastSpec: string | undefined;
  #lastRoute: Route | undefined;

  /** `open` is called once for each table spec. */
  constructor(
    destinations: Destinations,
    bundle: Bundle,
    node: SinkNode,
    open: (destination: Destination) => RowReceiver | Promise<RowReceiver>,
  ) {
    this.#destinations = destinations;
    this.#bundle = bundle;
    this.#open = open;
    this.#fail = failedRowsOf(bundle, node);
    this.#contextFor = bundle.contextFor(node.sides);
    this.#needsContext = Object.keys(node.sides).length > 0;
    this.#mayChange = [destinations.table, destinations.options.row].some(
      (fn) => typeof fn === "function" && mayChangeInput(fn),
    );
  }

  push(element: unknown, at: Context<unknown>): void {
    const { table, options } = this.#destinations;
    let route: Route | undefined;
    try {
      const context = (this.#needsContext ? this.#contextFor(at) : at) as Context;
      // What the callbacks change must reach no other branch, and no dead letter.
      const own = this.#mayChange ? keepInput(element) : element;
      const spec = typeof table === "string" ? table : table(own, context);
      if (spec !== this.#lastSpec || !this.#lastRoute) {
        this.#lastRoute = this.#routes.get(spec) ?? this.#addRoute(spec, context, element);
        this.#lastSpec = spec;
      }
      route = this.#lastRoute;
      const row = options.row ? options.row(own, context) : own;
      if (route.receive) return route.receive(row, at, element);
      const kept = copyOf(element);
      this.#openings
        .get(route)!
        .waiting.push({ element: kept, row: row === element ? kept : copyOf(row), at: { ...at } });
    } catch (error) {
      this.#fail(route?.name ?? null, error, element, at);
    }
  }

  /** Looks up the tables that elements are waiting for, and passes those elements on. */
  async flush(): Promise<void> {
    if (this.#openings.size === 0) return;
    const openings = [...this.#openings];
    const receivers = await pMap(openings, ([, opening]) => opening.start().catch(refuseEveryRow), {
      concurrency: PARALLEL_CALLS,
    });
    let hasFailed = false;
    for (const [i, [route, { waiting }]] of openings.entries()) {
      route.receive = receivers[i];
      this.#openings.delete(route);
      for (const { element, row, at } of waiting) {
        try {
          route.receive(row, at, element);
        } catch (error) {
          hasFailed = true;
          this.#fail(route.name, error, element, at);
        }
      }
    }
    // The steps that read the failed rows have had their turn in this drain already.
    if (hasFailed) await this.#bundle.drain();
  }

  #addRoute(spec: string, context: Context, element: unknown): Route {
    if (this.#routes.size >= MAX_DESTINATIONS_PER_BUNDLE) {
      const problem =
        "One file's rows go to over 5,000 tables. Write fewer tables, partitioned or clustered by that field.";
      throw new WeirflowError("bad-row", problem);
    }
    const { settings, warehouse } = this.#bundle.runtime;
    const declared = this.#destinations.declare(spec, settings.projectId, context.sides);
    const { table } = this.#destinations;
    if (typeof table === "function") refuseEscape(spec, element, (other) => table(other, { ...context, count() {} }));
    const route: Route = { name: declared.name, receive: undefined };
    const start = async (): Promise<RowReceiver> => {
      const destination = await this.#destinations.resolve(declared, warehouse);
      const receive = await this.#open(destination);
      const { unknownFields } = this.#destinations.options;
      if (typeof unknownFields !== "object") return receive;
      const tidy = overflowInto(destination.schema, unknownFields.into);
      return (row, at, element) => receive(tidy(row), at, element);
    };
    this.#openings.set(route, { start, waiting: [] });
    this.#routes.set(spec, route);
    return route;
  }
}

/** A table that cannot be written fails its own rows, and no other table's. */
function refuseEveryRow(error: unknown): RowReceiver {
  if (error instanceof ServiceError) throw error;
  return () => {
    throw error;
  };
}
