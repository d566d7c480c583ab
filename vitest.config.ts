import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

export default defineConfig({
  resolve: { alias: { "weirflow/testing": source("testing/index.ts"), weirflow: source("core/index.ts") } },
  test: {
    include: ["test/**/*.test.ts"],
    env: { METADATA_SERVER_DETECTION: "none", GOOGLE_CLOUD_PROJECT: "weirflow-test", CHECKPOINT_DISABLE: "1" },
    maxWorkers: "100%",
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
