import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import tseslint from "typescript-eslint";

/** Imports point down the layers: `folder` may not reach into any of `above`. */
const layer = (folder, above) => ({
  files: [`${folder}/**/*.ts`],
  rules: {
    "no-restricted-imports": [
      "error",
      { patterns: [{ regex: `^(\\.\\./)+(${above.join("|")})/`, message: `${folder} sits below this folder.` }] },
    ],
  },
});
const aboveCore = ["cli", "testing", "functions"];

export default defineConfig(
  { ignores: ["dist", ".cache", "**/.weirflow", "test/**/fixtures"] },
  js.configs.recommended,
  tseslint.configs.recommendedTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      // An adapter that answers at once is still `async`, so that its errors are rejections.
      "@typescript-eslint/require-await": "off",
      "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }],
    },
  },
  {
    files: ["{core,functions,cli,testing}/**/*.ts"],
    rules: { "@typescript-eslint/explicit-module-boundary-types": "error" },
  },
  layer("testing", ["cli"]),
  layer("functions", ["cli", "testing"]),
  layer("core", aboveCore),
  layer("core/{model,plan,io,formats,bigquery,runtime}", [...aboveCore, "operations"]),
  layer("core/ports", [...aboveCore, "operations", "model", "plan", "runtime", "io"]),
  layer("core/base", [...aboveCore, "operations", "model", "plan", "runtime", "io", "formats", "bigquery", "ports"]),
  {
    // Tests need no annotations, so their values are often `any`.
    files: ["test/**/*.ts"],
    rules: Object.fromEntries(
      ["argument", "assignment", "call", "member-access", "return"].map((rule) => [
        `@typescript-eslint/no-unsafe-${rule}`,
        "off",
      ]),
    ),
  },
  { files: ["**/*.{js,mjs,cjs}"], extends: [tseslint.configs.disableTypeChecked], rules: { "no-undef": "off" } },
);
