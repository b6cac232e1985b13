import { defineConfig } from "@playwright/test";
import { launchOptions, SHELL, WHOLE } from "../e2e/rig/browser";
import tests from "../playwright.config";

export default defineConfig(tests, {
  testDir: ".",
  outputDir: "../test-results",
  timeout: 600_000,
  workers: 1,
  use: { launchOptions: launchOptions([...WHOLE, ...SHELL]) },
});
