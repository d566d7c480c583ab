import { invalidPipeline, preview } from "../../core/base/errors.ts";
import type { Plan } from "../../core/plan/plan.ts";
import type { Need } from "../../core/runtime/needs.ts";
import { datasetsChosenBy } from "./destination-probe.ts";
import { tablesIn } from "./sql-tables.ts";

/** A need, narrowed to one resource. terraform/needs.tf gives the roles for each. */
export interface Access {
  to: Exclude<Need["to"], "query" | "run-sql"> | "sql-read" | "sql-write";
  at: string;
}

/** A step that may use datasets that the build cannot see: it has a destination function, or SQL that did not parse. */
export interface OpenStep {
  step: string;
  to: Access["to"];
  hasKnownDataset: boolean;
}

type AccessReader = (plan: Plan) => { access: Access[]; openSteps: OpenStep[] };

/** Reads what the sources and sinks of plans like `sample` use, and refuses what a function could not reach. */
export async function accessReader(sample: Plan): Promise<AccessReader> {
  const hasSql = sample.needs.some(({ to }) => to === "query" || to === "run-sql");
  const parser = hasSql ? await import("@polyglot-sql/sdk") : undefined;
  return (plan) => {
    const openSteps: OpenStep[] = [];
    const access = plan.needs.flatMap(({ step, to, at }): Access[] => {
      if (to === "query" || to === "run-sql") {
        const [read, write] =
          to === "query" ? (["read-table", "read-table"] as const) : (["sql-read", "sql-write"] as const);
        const uses = parser && tablesIn(at, parser);
        if (!uses) openSteps.push({ step, to: write, hasKnownDataset: false });
        return (uses ?? []).map(({ table, isWritten }) => ({ to: isWritten ? write : read, at: table }));
      }
      if (typeof at === "function") {
        const datasets = datasetsChosenBy(at);
        openSteps.push({ step, to, hasKnownDataset: datasets.length > 0 });
        return datasets.map((dataset) => ({ to, at: `${dataset}.*` }));
      }
      if (to.endsWith("-files") && !/^gs:\/\/[^/*?[{]+(\/|$)/.test(at)) {
        throw invalidPipeline(
          `Step "${step}" uses ${preview(at)}, which a function in the cloud cannot reach. Name a bucket, like "gs://bucket/folder/…". A param can hold a path for local runs and a bucket for the build.`,
        );
      }
      return [{ to, at }];
    });
    return { access, openSteps };
  };
}
