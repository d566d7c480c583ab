import { expect, test } from "vitest";
import { pipeline, toBigQuery } from "weirflow";
import { invoke } from "../../../functions/dispatch.ts";
import { settle } from "../../../functions/host/drive.ts";
import { world } from "../../support/world.ts";

test("a scheduled request starts one run, however often it is delivered", async () => {
  const { deploy, clock, rows } = world();
  const host = deploy(
    pipeline("nightly", (p) => p.create([{ id: 1 }]).write(toBigQuery("d.t", { schema: "id:INT64" }))),
  );
  const deliver = async (publishedAt: number) => {
    const attributes = { "weirflow-run": "0" };
    await invoke(host.runtime, "tick", {
      type: "message",
      topic: "tick",
      id: "1",
      data: Buffer.from("run"),
      attributes,
      publishedAt,
    });
    await settle(host, Infinity);
    return (await rows("d.t")).length;
  };
  const scheduled = Math.ceil(clock.now() / 60_000) * 60_000;
  clock.advance(scheduled - clock.now() + 500);

  expect(await deliver(scheduled + 100)).toBe(1);
  clock.advance(3_600_000);
  expect(await deliver(scheduled + 100)).toBe(1);
  expect(await deliver(scheduled + 20_000)).toBe(1);
  expect(await deliver(clock.now())).toBe(2);
});
