import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { LocalFolder } from "../../../cli/host/local-folder.ts";
import { project } from "../../support/command.ts";

test("a command that takes the folder deletes the message IDs that have expired", async () => {
  const folder = new LocalFolder(join(project().folder, ".weirflow"));
  onTestFinished(() => folder.close());
  const documents = folder.documents("p");
  const seen = (id: string, expiresAt: number) =>
    ({ op: "set", collection: "seen", id, fields: { expiresAt }, body: "{}" }) as const;
  await documents.commit([seen("old", 1), seen("young", 8e15)]);
  await folder.own(() => {});
  expect((await documents.get("seen", ["old", "young"])).map((found) => found?.id)).toEqual([undefined, "young"]);
});
