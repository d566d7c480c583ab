import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { TestContext } from "vitest";

/** Third-party test data, which is never copied into this project. */
export const DATA = process.env.WEIRFLOW_TEST_DATA ?? resolve(import.meta.dirname, "../../../shared/data");

/** Skips with the reason when something is missing, unless `.ci/run` has promised that it is there. */
export function requireOrSkip(context: TestContext, isThere: boolean, what: string) {
  if (!isThere && process.env.WEIRFLOW_CI) throw new Error(`This test needs ${what}.`);
  context.skip(!isThere, `needs ${what}`);
}

export function needsData(context: TestContext) {
  requireOrSkip(context, existsSync(DATA), "the public test data (set WEIRFLOW_TEST_DATA)");
}

export const dataFile = (name: string) => readFileSync(join(DATA, name));

export const expectedRows = (name: string) =>
  String(dataFile(`expected/${name}.ndjson`))
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
