import { csv, pipeline, toBigQuery, watchFiles } from "weirflow";
import type { Write } from "../../core/ports/documents.ts";
import { Simulation } from "../../testing/simulation/simulation.ts";

const schema = "id:INT64";
const orders = pipeline("orders", (p) =>
  p.read(watchFiles("gs://in/*.csv", csv({ schema }))).write(toBigQuery("shop.orders", { schema })),
);

/** A deployment without faults, whose calls are counted as Google bills them. */
export async function metered() {
  const sim = new Simulation({ seed: 1, calm: true });
  await sim.deploy(orders);
  const measure = async (during: () => Promise<unknown>) => {
    const bill = {
      invocations: -sim.invocations,
      reads: 0,
      writes: 0,
      deletes: 0,
      classA: 0,
      classB: 0,
      freeStorage: 0,
      loadJobs: 0,
    };
    sim.onAnswer = ({ name, args }, answer) => {
      // A query that finds nothing costs one read.
      if (name === "documents.get" || name === "documents.list")
        bill.reads += Math.max((answer as unknown[]).length, 1);
      if (name === "documents.commit")
        for (const { op } of args[0] as Write[]) bill[op === "delete" ? "deletes" : "writes"]++;
      if (/^objects\.(create|copy|list)$/.test(name)) bill.classA++;
      if (/^objects\.(read|stat|checksum)$/.test(name)) bill.classB++;
      if (name === "warehouse.insertJob") bill.loadJobs++;
      if (name === "objects.delete") bill.freeStorage++;
    };
    await during();
    sim.onAnswer = undefined;
    return { ...bill, invocations: bill.invocations + sim.invocations };
  };
  let landed = 0;
  const storm = async (files: number, apartMs: number) => {
    for (let i = 0; i < files; i++) {
      await sim.land(`gs://in/${++landed}.csv`, `id\n${landed}\n`);
      await sim.pass(apartMs);
    }
  };
  return { sim, measure, storm };
}
