import type * as DuckDb from "@duckdb/node-api";
import { requirePackage } from "../../../base/require-package.ts";

export const duckdb = requirePackage<typeof DuckDb>("@duckdb/node-api");
