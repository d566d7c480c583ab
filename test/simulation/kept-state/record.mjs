// Records a sample of the current format's state. Run it once when FORMAT_VERSION is raised, and keep the older samples.
import { writeFileSync } from "node:fs";
import { bundle, removeBundles } from "../bundle.mjs";

process.on("exit", removeBundles);
const { recordState } = await import(await bundle("kept-state/sample.ts"));
const state = await recordState();
writeFileSync(new URL(`format-${state.format}.json`, import.meta.url), `${JSON.stringify(state, null, 2)}\n`);
