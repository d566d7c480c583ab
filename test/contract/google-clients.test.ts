import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { WriteBatch } from "@google-cloud/firestore";
import { afterEach, expect, test, vi } from "vitest";
import { authClientFor } from "../../core/ports/google/credentials.ts";
import { ROOT } from "../support/command.ts";
import { sharedEmulators } from "./emulators.ts";
import { failsAs, portsAt, PROJECT, scratchFolder } from "./scratch.ts";

const emulators = sharedEmulators();
afterEach(() => void (vi.restoreAllMocks(), vi.unstubAllEnvs()));

test("credentials that cannot be loaded are an error with advice, and an endpoint needs none", async () => {
  vi.stubEnv("GOOGLE_APPLICATION_CREDENTIALS", join(scratchFolder(), "missing.json"));
  await expect(authClientFor({ projectId: PROJECT })).rejects.toMatchObject({
    kind: "transient",
    message: expect.stringContaining("gcloud auth"),
  });
  const client = await authClientFor({ projectId: PROJECT, endpoint: "emulator" });
  expect([...(await client.getRequestHeaders())]).toEqual([]);
});

// The emulator gives none of these, so the client is made to.
test.for([
  [5, "The database weirflow does not exist for project p", "rejected"],
  [9, "The Cloud Firestore API is not available for Firestore in Datastore Mode database", "rejected"],
  [7, "Missing or insufficient permissions.", "rejected"],
  [10, "Too much contention on these documents.", "transient"],
  [4, "Deadline exceeded", "transient"],
  [8, "Quota exceeded.", "transient"],
] as const)("Firestore's code %i, %s, is no conflict", async ([code, message, kind], context) => {
  const { documents } = portsAt({ firestore: (await emulators(context)).firestore });
  vi.spyOn(WriteBatch.prototype, "commit").mockRejectedValue(Object.assign(new Error(message), { code }));
  await failsAs(kind, documents.commit([{ op: "delete", collection: "work", id: "a", if: "present" }]));
});

test("registering the functions loads none of Google's clients", () => {
  const dist = (path: string) => JSON.stringify(pathToFileURL(join(ROOT, "dist", path)).href);
  const script = `
    import { createRequire } from "node:module";
    import { lines, pipeline, toBigQuery, watchFiles } from ${dist("core/index.js")};
    import { registerFunctions } from ${dist("functions/entry.js")};
    registerFunctions(pipeline("p", (p) => void p.read(watchFiles("gs://b/*", lines())).map((a) => ({ a })).write(toBigQuery("d.t", { schema: "a:STRING" }))));
    console.log(Object.keys(createRequire(process.cwd() + "/").cache).join("\\n"));`;
  const config = JSON.stringify({ projectId: PROJECT, namespace: "p", stagingLocation: "gs://s" });
  const loaded = execFileSync(process.execPath, ["--input-type=module", "-e", script], {
    encoding: "utf8",
    env: { ...process.env, WEIRFLOW_CONFIG: config },
  });
  expect([...new Set(loaded.match(/@google-cloud\/[\w-]+|google-gax|google-auth-library|duckdb|lmdb/g))]).toEqual([
    "@google-cloud/functions-framework",
  ]);
});
