import { Random } from "../../testing/simulation/random.ts";
import { Simulation, Violation } from "../../testing/simulation/simulation.ts";
import { fileScenarios } from "./scenarios/files.ts";
import { groupScenarios } from "./scenarios/groups.ts";
import { tableScenarios } from "./scenarios/tables.ts";

const scenarios = { ...fileScenarios, ...groupScenarios, ...tableScenarios };

export const SCENARIOS = Object.keys(scenarios);

/** Runs one scenario under one seed's faults. `failure` says which promise was broken. */
export async function runSeed(scenario: string, seed: number, trace?: (line: string) => void) {
  const splitBytes = new Random(`splits ${seed}`).pick([300, 700, 1_000_000]);
  const sim = new Simulation({ seed, settings: { splitBytes }, trace });
  let failure: string | undefined;
  try {
    await scenarios[scenario](sim);
  } catch (error) {
    failure = error instanceof Violation ? error.message : (error as Error).stack;
  } finally {
    await sim.project.close();
  }
  return { scenario, seed, failure, faults: sim.faults.counts };
}
