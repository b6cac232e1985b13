import { defineConfig } from "@playwright/test";
import { launchOptions, SHELL, WHOLE } from "./e2e/rig/browser";

export default defineConfig({
  testDir: "e2e",
  // Tests spend much of their time waiting for other processes.
  workers: 4,
  fullyParallel: true,
  forbidOnly: true,
  // A test that passes only the second time is listed as flaky.
  retries: process.env.CI ? 1 : 0,
  reporter: "list",
  timeout: 120_000,
  expect: { timeout: 20_000 },
  use: {
    viewport: { width: 1360, height: 850 },
    locale: "en-US",
    reducedMotion: "reduce",
    actionTimeout: 20_000,
    screenshot: "only-on-failure",
    // No page lives long enough to repay V8's optimizing compilers.
    launchOptions: launchOptions([...SHELL, ...WHOLE], "--js-flags=--max-opt=1"),
  },
});
