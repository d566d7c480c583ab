import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { type Endpoints, googlePorts } from "../../core/ports/google/index.ts";
import { systemClock } from "../../core/ports/index.ts";

export const PROJECT = "weirflow-test";

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "weirflow-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Google's clients on the given endpoints, in a namespace of the test's own. */
export function portsAt(endpoints: Endpoints, namespace = systemClock.nonce(), projectId = PROJECT) {
  const ports = googlePorts({ projectId, namespace, endpoints });
  onTestFinished(() => ports.close());
  return ports;
}

export const failsAs = (kind: string, call: Promise<unknown>) =>
  expect(call).rejects.toMatchObject({ name: "ServiceError", kind });
