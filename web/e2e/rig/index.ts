// The fixtures. Each test has its own server, model and browser context, and its page is signed in.

import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test as base, expect } from "@playwright/test";
import { Model } from "./model";
import { linkPrograms } from "./programs";
import { createRepo } from "./repo";
import { type Api, Server, TOKEN, type Variables } from "./server";

export * from "./checks";
export * from "./model";
export * from "./programs";
export * from "./repo";
export * from "./server";
export { expect };

type Fixtures = {
  /** Changes to the server's environment. `undefined` removes a variable. */
  variables: Variables;
  /** The pinned agent programs that the server can find. */
  programs: string[];
  /** Serves `tugline demo` at this speed. It has its own model, so `model` goes unused. */
  demoSpeed: number | undefined;
  signedIn: boolean;
  scratch: string;
  model: Model;
  server: Server;
  api: Api;
  repo: ReturnType<typeof createRepo>;
  /** Policy violations, page errors and requests to other hosts. Any left at the end fails the test. */
  faults: string[];
};

export const test = base.extend<Fixtures>({
  variables: [{}, { option: true }],
  programs: [[], { option: true }],
  demoSpeed: [undefined, { option: true }],
  signedIn: [true, { option: true }],

  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads what a fixture needs from this pattern.
  scratch: async ({}, use) => {
    const folder = realpathSync(mkdtempSync(join(tmpdir(), "tugline-")));
    await use(folder);
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  },
  // biome-ignore lint/correctness/noEmptyPattern: as above.
  model: async ({}, use) => {
    const model = new Model();
    await model.start();
    await use(model);
    model.stop();
    expect(model.faults).toEqual([]);
  },
  server: async ({ scratch, model, variables, programs, demoSpeed }, use) => {
    const path = linkPrograms(join(scratch, "bin"), programs, demoSpeed !== undefined);
    const server = new Server(join(scratch, "home"), path, model.url, variables, demoSpeed);
    mkdirSync(server.home);
    await server.start();
    await use(server);
    await server.kill();
  },
  api: ({ server }, use) => use(server.client()),
  repo: ({ scratch }, use) => use(createRepo(join(scratch, "calculator"))),
  baseURL: ({ server }, use) => use(server.url),
  storageState: ({ server, signedIn }, use) => {
    const localStorage = signedIn ? [{ name: "tugline.token", value: TOKEN }] : [];
    return use({ cookies: [], origins: [{ origin: server.url, localStorage }] });
  },

  faults: [
    async ({ context, baseURL }, use) => {
      const faults: string[] = [];
      const { origin } = new URL(baseURL ?? "");
      context.on("weberror", (failure) => faults.push(`page error: ${failure.error().stack}`));
      context.on("console", (message) => {
        // React and the router log what an error boundary caught. Refused requests are the tests' own business.
        const isNetwork = /^(Failed to load resource|WebSocket connection)/.test(message.text());
        if (message.type() === "error" && !isNetwork) faults.push(`console: ${message.text()}`);
      });
      // A route would slow every request, and turn the cache off. The browser's flags keep them on this machine.
      context.on("request", (request) => {
        if (new URL(request.url()).origin !== origin) faults.push(`outside request: ${request.url()}`);
      });
      await context.addInitScript(() => {
        addEventListener("securitypolicyviolation", ({ violatedDirective, blockedURI }) =>
          console.error(`policy violation: ${violatedDirective} ${blockedURI}`),
        );
      });
      await use(faults);
      expect(faults).toEqual([]);
    },
    { auto: true },
  ],
});
