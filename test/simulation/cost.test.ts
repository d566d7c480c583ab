import { expect, onTestFinished, test } from "vitest";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../core/base/time.ts";
import { metered } from "./meter.ts";

async function deployment() {
  const meter = await metered();
  onTestFinished(() => meter.sim.project.close());
  return meter;
}

test("a small file in a storm costs at most 3 invocations, 14 Firestore and 3 Storage operations", async () => {
  const { sim, measure, storm } = await deployment();
  // Until the table's burst is spent, each file is loaded by itself.
  await storm(20, 1000);
  await sim.settle();
  const files = 400;
  const bill = await measure(() => storm(files, 100).then(() => sim.settle()));
  expect(await sim.project.rows("shop.orders")).toHaveLength(20 + files);
  const perFile = (count: number) => count / files;
  // The ticks and the batches' own calls are shared by all the files, and come to a few hundredths each.
  expect(perFile(bill.invocations)).toBeLessThan(3.05);
  expect(perFile(bill.reads + bill.writes + bill.deletes)).toBeLessThanOrEqual(14);
  expect(perFile(bill.classA + bill.classB + bill.freeStorage)).toBeLessThan(3.05);
});

test("an idle pipeline costs the same after many files as after ten, and a month of it is free", async () => {
  const idleDay = async (files: number) => {
    const { sim, measure, storm } = await deployment();
    await storm(files, 10);
    for (let i = 0; i < 10 * files; i++) sim.project.objects.put(`gs://in/${i}.txt`, "");
    await sim.pass(10 * MINUTE_MS);
    await sim.skip(3 * HOUR_MS);
    await sim.pass(2 * HOUR_MS);
    return measure(() => sim.pass(DAY_MS));
  };
  const [few, many] = [await idleDay(10), await idleDay(150)];
  expect(many.invocations).toBe(few.invocations);
  for (const item of ["reads", "classA"] as const) expect(many[item]).toBeLessThanOrEqual(few[item] * 1.02);
  // Firestore's free tier is by the day, and the others' by the month.
  expect(few.reads).toBeLessThan(50_000);
  expect(many.writes + many.deletes).toBeLessThanOrEqual(100);
  expect(31 * few.classA).toBeLessThan(5000);
  expect(31 * few.classB).toBeLessThan(50_000);
  expect(31 * few.invocations).toBeLessThan(2_000_000);
});

test("a full bucket is swept a page at a time, so no hour costs more than with an empty one", async () => {
  const hourlyBills = async (objects: number) => {
    const { sim, measure } = await deployment();
    await sim.pass(10 * MINUTE_MS);
    for (let i = 0; i < objects; i++) sim.project.objects.put(`gs://in/${i}.txt`, "");
    const bills: unknown[] = [];
    for (let hour = 0; hour < 6; hour++) bills.push(await measure(() => sim.pass(HOUR_MS)));
    return bills;
  };
  expect(await hourlyBills(8500)).toEqual(await hourlyBills(0));
});
