import { afterAll, type TestContext } from "vitest";
import { type Emulators, missingForEmulators, startEmulators } from "../../cli/dev/emulators.ts";

/** Google's emulators for one test file, started by the first test that asks. Call it at the top of the file. */
export function sharedEmulators() {
  let starting: Promise<Emulators> | undefined;
  afterAll(async () => (await starting)?.close());
  return (context: TestContext) => {
    // They come from no package registry, so even CI may lack them.
    const missing = missingForEmulators();
    if (missing) {
      console.warn(`SKIPPED "${context.task.name}": it needs ${missing}.`);
      context.skip(`needs ${missing}`);
    }
    return (starting ??= startEmulators());
  };
}
