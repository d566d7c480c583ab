import { describe, expect, test } from "vitest";
import { csv, fixedWindows, jsonl, pipeline, toFiles, watchFiles } from "weirflow";
import { mayChangeInput } from "../../../core/runtime/bundle/keep-input.ts";
import { replay } from "../../../core/operations/replay/index.ts";
import { settle } from "../../../functions/host/drive.ts";
import { world } from "../../support/world.ts";

const out = (name = "main") => toFiles(`gs://out/${name}/`, jsonl());

/** Lands the row `{ n: 1 }` under the first revision, and replays under each of the others. */
async function replayedUnder(...revisions) {
  const w = world();
  const deploy = (build) =>
    w.deploy(
      pipeline("edits", (p) => {
        build(p.read(watchFiles("gs://landing/*.csv", csv({ schema: "n:INT64" }))))?.write(out());
      }),
    );
  await deploy(revisions[0]).land("gs://landing/a.csv", "n\n1\n");
  expect(await w.deadLetters()).toHaveLength(1);
  let staying: string[] = [];
  for (const build of revisions.slice(1)) {
    const host = deploy(build);
    staying = Object.keys((await replay(host.runtime)).staying);
    await settle(host, 30_000);
  }
  return { rows: await w.jsonLines("gs://out/"), staying, letters: (await w.deadLetters()).length };
}

function fail(): never {
  throw new Error("broken");
}
const tenfold = ({ n }) => ({ n: n * 10 });
const tenfoldMended = ({ n }) => ({ n: 10 * n });
const negate = (given) => ({ ...given, n: -given.n });
const tag = (element) => Object.assign({ tagged: true }, element);
const broken = (row) => (row.n > 0 ? fail() : { n: row.n + 5, step: "shift" });
const mended = (row) => ({ n: row.n + 5, step: "shift" });
const times = (factor) => (row) => (factor === 0 ? fail() : { n: row.n * factor });
const shifted = (n) => ({ n, step: "shift" });

describe("a letter finds its unnamed step", () => {
  const first = (rows) => rows.map(tenfold).map(broken);

  test.each([
    ["when that is mended", (rows) => rows.map(tenfold).map(mended), shifted(15)],
    ["when the step before is mended too", (rows) => rows.map(tenfoldMended).map(mended), shifted(15)],
    ["after a step is put at the start", (rows) => rows.map(tag).map(tenfold).map(mended), shifted(15)],
    ["after the step before is removed", (rows) => rows.map(mended, { name: "map2" }), shifted(15)],
    ["after a step is put behind it", (rows) => rows.map(tenfold).map(mended).map(negate), shifted(-15)],
    ["through a step that is put in front of it", (rows) => rows.map(tenfold).map(negate).map(broken), shifted(-5)],
    ["through a new step, and mended", (rows) => rows.map(tenfold).map(negate).map(mended), shifted(-5)],
    ["when it has become another kind", (rows) => rows.map(tenfold).flatMap((row) => [mended(row)]), shifted(15)],
  ])("%s", async (_, second, row) => {
    expect(await replayedUnder(first, second)).toEqual({ rows: [row], staying: [], letters: 0 });
  });

  test.each([
    ["the steps swap places", (rows) => rows.map(mended).map(tenfold)],
    ["one is removed and another added", (rows) => rows.map(mended).map(negate)],
    ["all around it have changed", (rows) => rows.map(tag).map(tenfoldMended).map(mended)],
  ])("or stays, and says how to settle it, when %s", async (_, second) => {
    const staying = [expect.stringContaining('{ name: "map2" }')];
    expect(await replayedUnder(first, second)).toEqual({ rows: [], staying, letters: 1 });
  });

  test("once it has been named as the message says", async () => {
    const unclear = (rows) => rows.map(tag).map(tenfoldMended).map(mended);
    const settled = (rows) => rows.map(tag).map(tenfoldMended, { name: "tenfold" }).map(mended, { name: "map2" });
    expect(await replayedUnder(first, unclear, settled)).toEqual({ rows: [shifted(15)], staying: [], letters: 0 });
  });

  test("and not another that shares its source", async () => {
    const { rows, letters } = await replayedUnder(
      (rows) => rows.map(times(10)).map(times(0)),
      (rows) => rows.map(times(7)).map(times(10)).map(times(2)),
    );
    expect({ rows, letters }).toEqual({ rows: [], letters: 1 });
  });

  test("and gives no other branch the row again", async () => {
    const branches = (step) => (rows) => (rows.map(tenfold).write(out("other")), rows.map(step));
    const { rows } = await replayedUnder(branches(broken), (rows) => branches(mended)(rows.filter(() => true)));
    expect(rows).toEqual([shifted(6), { n: 10 }]);
  });

  test("inside a composite that has been renumbered", async () => {
    const { rows } = await replayedUnder(
      (rows) => rows.apply((each) => each.map(tenfold).map(broken)),
      (rows) => rows.apply((each) => each.map(tag).map(tag)).apply((each) => each.map(tenfold).map(mended)),
    );
    expect(rows).toEqual([shifted(15)]);
  });
});

describe("a step that changes its input and then throws is given it as it was", () => {
  const scale = (row, isBroken) => ((row.n *= 100), isBroken ? fail() : row);

  test.each([
    ["map", (isBroken) => (rows) => rows.map((row) => ((row.n *= 100), isBroken ? fail() : row))],
    ["through a helper", (isBroken) => (rows) => rows.map((row) => scale(row, isBroken))],
    ["async", (isBroken) => (rows) => rows.map(async (row) => scale(await row, isBroken))],
    ["deep inside", (isBroken) => (rows) => rows.map((row) => [[row]]).map(([[row]]) => scale(row, isBroken))],
    ["parDo", (isBroken) => (rows) => rows.parDo({ process: (row) => [scale(row, isBroken)] })],
    [
      "statefulParDo",
      (isBroken) => (rows) =>
        rows
          .windowInto(fixedWindows("1h"))
          .keyBy(() => "all")
          .statefulParDo({ initialState: () => 0, process: ([, row]) => [scale(row, isBroken)] }),
    ],
  ])("%s", async (_, revision) => {
    expect((await replayedUnder(revision(true), revision(true), revision(false))).rows).toEqual([{ n: 100 }]);
  });

  const compiled = (source: string) => (0, eval)(`(${source})`);

  test.each([
    "(r) => r.paid && r.amount >= 10 && r.id !== 3",
    "(r) => ({ ...r, country: r.country.toLowerCase().slice(0, 2), total: Math.round(Number(r.amount)) })",
    "([key, n], { sides }) => `${key}: ${sides.names.get(key) ?? n}`",
    "function total([k, all]) { let sum = 0; for (const { n } of all) sum += n; return [k, sum]; }",
    'async (r) => { const { a, b } = r; if (a <= b) throw new Error("no"); return r.text.split(" "); }',
    "e=>[e.id,e.at.getTime()]",
  ])("at no cost to %s", (source) => expect(mayChangeInput(compiled(source))).toBe(false));

  test.each([
    "(r) => { r.n = 1 }",
    "(r) => { r\n  .n ??= 1 }",
    "(r) => { r['n'] >>= 1 }",
    "(r) => r.n++",
    "(r) => { let i = 0; return i + --r.n }",
    "(r) => { let i = 0\n++r.n }",
    "(r) => delete r.n",
    "(r) => { [r.a, r.b] = [r.b, r.a] }",
    "(r) => { const alias = r; alias.é = 1 }",
    "(r) => r.tags.sort()",
    "(r) => Object.assign(r, {})",
    "(r) => tidy.trim(r)",
    "(r) => tidy.Number(r)",
    "(r) => tidy?.(r)",
    "(r) => fixes[0](r)",
    "(r) => new Order(r)",
    "r => fix(r)",
    "((r) => r).bind(null)",
  ])("and nothing is taken on trust from %s", (source) => expect(mayChangeInput(compiled(source))).toBe(true));
});
