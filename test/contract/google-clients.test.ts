import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { WriteBatch } from "@google-cloud/firestore";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { authClientFor } from "../../core/ports/google/credentials.ts";
import { serveLoopback } from "../../core/ports/local/fronts/loopback.ts";
import { readBytes } from "../../core/ports/objects.ts";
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

test("the clients share one access token, and reading and deleting an object send it", async () => {
  const requests: string[] = [];
  const google = await serveLoopback(async ({ method, url, headers }, reply) => {
    requests.push(`${method} ${url} ${headers.authorization ?? "unsigned"}`);
    reply.setHeader("content-type", "application/json").end('{ "access_token": "granted", "expires_in": 3600 }');
  });
  onTestFinished(() => google.close());
  const [identity, key] = ["identity", "key.json"].map((name) => join(scratchFolder(), name));
  writeFileSync(identity, "someone");
  writeFileSync(
    key,
    JSON.stringify({
      type: "external_account",
      audience: "tests",
      subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
      token_url: `${google.url}/token`,
      credential_source: { file: identity },
    }),
  );
  vi.stubEnv("GOOGLE_APPLICATION_CREDENTIALS", key);
  const toLoopback = (url: string, ...rest: []) =>
    http.request(`${google.url}/${url.slice("https://".length)}`, ...rest);
  vi.spyOn(https, "request").mockImplementation(toLoopback as never);

  const { objects } = portsAt({}, "n", "signed-in");
  await readBytes(objects, "gs://b/a/b c");
  await objects.delete("gs://b/a/b c", { generation: "9007199254740993" });
  await (await authClientFor({ projectId: "signed-in" })).getAccessToken();
  expect(requests).toEqual([
    "POST /token unsigned",
    "GET /storage.googleapis.com/storage/v1/b/b/o/a%2Fb%20c?alt=media Bearer granted",
    "DELETE /storage.googleapis.com/storage/v1/b/b/o/a%2Fb%20c?ifGenerationMatch=9007199254740993 Bearer granted",
  ]);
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
  const dist = (path: string) => JSON.stringify(pathToFileURL(join(ROOT, "dist/esm", path)).href);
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
