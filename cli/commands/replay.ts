import { WeirflowError } from "../../core/base/errors.ts";
import { deadLetterPrefix } from "../../core/runtime/bundle/dead-letters.ts";
import { replay as startReplay } from "../../core/operations/replay/index.ts";
import type { ReplayReport } from "../../core/operations/replay/report.ts";
import { PARKED } from "../../core/runtime/protocol/work.ts";
import type { LocalFolder } from "../host/local-folder.ts";
import type { Program } from "../host/program.ts";
import { EXIT } from "../options.ts";
import { counted, print, say } from "../terminal/output.ts";
import { operate, type OperateOptions } from "./operate.ts";
import { withFolder } from "./place.ts";

const NOTHING = "There is nothing to replay.";

/** With no file, replays every pipeline and `load` in the folder that has anything set aside, as each last ran. */
export async function replay(file: string | undefined, options: OperateOptions): Promise<number> {
  if (file !== undefined) return replayOne(file, options);
  if (options.project !== undefined) throw new WeirflowError("usage", "With --project, name the pipeline file.");
  const programs = await withFolder(options, programsToReplay);
  if (programs.length === 0) await (options.json ? print("{}\n") : say(NOTHING));
  const statuses: number[] = [];
  for (const program of programs) statuses.push(await replayOne(program.file ?? program, options));
  return statuses.includes(EXIT.failed) ? EXIT.failed : Math.max(EXIT.done, ...statuses);
}

async function programsToReplay(folder: LocalFolder): Promise<Program[]> {
  const programs: Program[] = [];
  for (const name of folder.namespaces()) {
    const documents = folder.documents(name);
    const letters = await documents.list({ collection: "work", by: "id", prefix: deadLetterPrefix(), limit: 1 });
    const parked = await documents.list({ collection: "work", by: "names", anyOf: [PARKED], limit: 1 });
    if (letters.length + parked.length === 0) continue;
    const program = folder.lastProgram(name);
    if (!program) throw new WeirflowError("usage", `Name the file of "${name}": weirflow replay PIPELINE`);
    programs.push(program);
  }
  return programs;
}

async function replayOne(pipeline: string | Program, options: OperateOptions): Promise<number> {
  const extra: { filesReplayed?: number; unparked?: number; staying?: ReplayReport["staying"] } = {};
  const status = await operate(pipeline, options, {
    extra,
    async start(runtime) {
      const { rows, files, unparked, staying, runId } = await startReplay(runtime);
      Object.assign(extra, { filesReplayed: files, unparked, staying });
      for (const [why, count] of Object.entries(staying))
        say(`${counted(count, "dead letter")} cannot be replayed. ${why}`);
      const hasStarted = rows + files + unparked > 0 || runId !== undefined;
      if (!hasStarted && Object.keys(staying).length === 0) say(NOTHING);
      // An event-driven pipeline may also hold the work of a replay that was interrupted.
      return hasStarted || runtime.plan.isLive;
    },
  });
  return status === EXIT.done && Object.keys(extra.staying ?? {}).length > 0 ? EXIT.setAside : status;
}
