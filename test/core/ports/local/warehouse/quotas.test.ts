import { expect, test } from "vitest";
import { Quotas } from "../../../../../core/ports/local/warehouse/quotas.ts";

/** How many writes to one table go through in a day, if one is tried every `intervalMs`. */
function writesInADay(intervalMs: number) {
  const quotas = new Quotas();
  let writes = 0;
  for (let at = 0; at < 86_400_000; at += intervalMs) {
    try {
      quotas.writeTable("t", "none", 1, at);
      writes++;
    } catch (error) {
      expect(error).toMatchObject({ reason: "quotaExceeded" });
    }
  }
  return { writes, firstRefusalAt: quotas.refusals[0]?.at };
}

test("an even pace gets all 1,500 writes, and a faster one is stopped early and gets no more", () => {
  expect(writesInADay(57_600)).toEqual({ writes: 1500, firstRefusalAt: undefined });
  const { writes, firstRefusalAt } = writesInADay(10_000);
  expect(writes).toBe(1500);
  expect(firstRefusalAt / 10_000).toBeLessThan(1000);
});
