// From an empty home to a working team, and the same choices in Settings.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import {
  API_KEY,
  test as base,
  body,
  call,
  expect,
  expectAccessible,
  FIX,
  HOSTILE,
  MODELS,
  say,
  screenshots,
  VERIFY,
} from "./rig";

type Catalog = { url: string; requests: string[] };

const test = base.extend<{ catalog: Catalog }>({
  /** Lists models as Ollama does, and as OpenAI does. */
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads what a fixture needs from this pattern.
  catalog: async ({}, use) => {
    const requests: string[] = [];
    const server = createServer(({ url = "" }, response) => {
      requests.push(url);
      if (url.startsWith("/unlisted")) return void response.writeHead(404).end();
      const list = url.startsWith("/api/tags")
        ? { models: [{ name: "qwen3:8b" }, { name: HOSTILE }] }
        : { data: ["babbage-002", "gpt-4o", "gpt-5.4"].map((id) => ({ id })) };
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(list));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    await use({ url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests });
    server.close();
    server.closeAllConnections();
  },
});

test.use({ variables: { OPENROUTER_API_KEY: undefined, TUGLINE_MODEL: undefined } });

const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();

async function check(page: Page, name: string) {
  await expectAccessible(page);
  await screenshots(page, name);
}

test("an empty home gets to a finished, verified task", async ({ page, api, model, repo }) => {
  writeFileSync(join(repo.path, "package.json"), JSON.stringify({ scripts: { test: VERIFY } }));
  repo.git("add", ".");
  repo.git("commit", "--message", "Name the test");
  model.script = ({ tools, turn }) => {
    if (tools.includes("edit_file")) return turn ? say("It adds now.") : call("edit_file", FIX);
    return turn ? say("The sum is fixed.") : call("delegate", { assignee: "Builder", task: "Fix add" });
  };

  await page.goto("/");
  await page.getByRole("radio", { name: /^OpenRouter/ }).check();
  await page.getByLabel("API key").fill(API_KEY);
  await check(page, "onboarding-provider");
  await page.getByLabel("API key").press("Enter");

  await expect(page.getByRole("option")).toHaveCount(MODELS.length);
  await page.getByPlaceholder("Search models").fill("haiku");
  await expect(page.getByRole("option")).toHaveCount(1);
  await page.keyboard.press("Enter");
  await press(page, "Continue");

  await page.getByLabel("Repository", { exact: true }).fill("/no/such/folder");
  await expect(page.getByLabel("Repository", { exact: true })).toHaveAttribute("aria-invalid", "true");
  await press(page, "Up one folder");
  await expect(page.getByRole("button", { name: "calculator Repository" })).toBeVisible();
  await check(page, "onboarding-folders");
  await press(page, "calculator Repository");
  await expect(page.getByLabel("Verify command")).toHaveValue("npm test");
  // The check passes only where the set-up command has run.
  const verifyCommand = `test -f installed && ${VERIFY}`;
  await page.getByLabel("Verify command").fill(verifyCommand);
  await page.getByLabel("Set-up command").fill("echo yes > installed");
  await check(page, "onboarding-repository");
  await press(page, "Continue");
  await expect(page.getByLabel("Team name")).toBeVisible();
  await press(page, "Back");
  await expect(page.getByLabel("Set-up command")).toHaveValue("echo yes > installed");
  await press(page, "Continue");

  await expect(page.getByRole("radio", { name: /^Starter/ })).toBeChecked();
  await check(page, "onboarding-team");
  const [seeded] = (await body(api.GET("/api/teams"))).teams;
  await press(page, "Start chatting");
  await expect(page).toHaveURL(`/teams/${seeded?.id}`);
  expect((await body(api.GET("/api/teams"))).teams).toMatchObject([{ repoPath: repo.path, verifyCommand }]);

  await page.getByRole("textbox", { name: "Message Starter" }).fill("Adding is broken");
  await page.keyboard.press("Enter");
  await expect(page.getByText("The sum is fixed.").first()).toBeVisible();
  const [task] = (await body(api.GET("/api/board"))).tasks;
  expect(task).toMatchObject({ title: "Fix add", status: "done", verification: "passed" });
  expect(repo.git("show", `${task?.branchRef}:add.sh`)).toContain(FIX.new_string);
  expect(new Set(model.seen.map(({ request }) => request.model))).toEqual(new Set([MODELS[1]]));
});

test("a wrong key is refused, and no key is stored before going on", async ({ page, api }) => {
  const keys = async () =>
    (await body(api.GET("/api/providers"))).providers.flatMap(({ keySource }) => keySource ?? []);
  await page.goto("/onboarding");
  await page.getByRole("radio", { name: /^OpenRouter/ }).check();
  await page.getByLabel("API key").fill("wrong-key-0123456789");
  await press(page, "Continue");
  await expect(page.getByRole("alert")).toContainText("OpenRouter refused this key.");
  await check(page, "onboarding-wrong-key");

  await page.getByRole("radio", { name: /^OpenAI/ }).check();
  await expect(page.getByLabel("API key")).toBeEmpty();
  await expect(page.getByRole("alert")).toBeHidden();

  await page.getByLabel("API key").fill(API_KEY);
  await press(page, "Test");
  await expect(page.getByText("It lists 3 models")).toBeVisible();
  expect(await keys()).toEqual([]);
  await press(page, "Continue");
  await expect(page.getByRole("heading", { name: "Choose a model" })).toBeVisible();
  expect(await keys()).toEqual(["the vault"]);
});

test("a key in the environment is offered, and another template replaces the seeded team", async ({
  page,
  api,
  server,
  catalog,
}) => {
  await server.kill();
  Object.assign(server.variables, { OPENAI_API_KEY: API_KEY, OPENAI_BASE_URL: catalog.url });
  await server.start();
  await page.goto("/");
  await expect(page.getByRole("radio", { name: /^OpenAI Key found/ })).toBeChecked();
  await press(page, "Continue");
  await expect(page.getByRole("option", { name: "gpt-5.4 Usual choice" })).toHaveAttribute(
    "aria-checked",
    "true",
  );
  expect(catalog.requests).toHaveLength(1);
  await check(page, "onboarding-model");
  await press(page, "Continue");
  await expect(page.getByRole("heading", { name: "Pick a repository" })).toBeVisible();
  await page.reload();
  await press(page, "No repository");
  await page.getByRole("radio", { name: /^Documentation/ }).check();
  await press(page, "Start chatting");

  await expect(page.getByRole("textbox", { name: "Message Documentation" })).toBeVisible();
  const { teams } = await body(api.GET("/api/teams"));
  expect(teams).toMatchObject([{ name: "Documentation", repoPath: null }]);
  const { agents } = await body(api.GET("/api/agents"));
  expect(new Set(agents.map(({ teamId }) => teamId))).toEqual(new Set([teams[0]?.id]));
  expect(await body(api.GET("/api/status"))).toMatchObject({
    needsOnboarding: false,
    defaultModel: "openai/gpt-5.4",
  });
});

test("a running Ollama is offered, and a team that is in use is left alone", async ({
  page,
  api,
  server,
  catalog,
}) => {
  await server.kill();
  server.variables.OLLAMA_BASE_URL = catalog.url;
  await server.start();
  await api.POST("/api/board", { body: { title: "Keep me", teamId: "Starter" } });
  await page.goto("/onboarding?step=team");
  await expect(page.getByRole("radio", { name: /^Ollama Running 2 local models/ })).toBeChecked();
  await press(page, "Continue");
  await expect(page.getByRole("option", { name: HOSTILE })).toBeVisible();
  await page.getByRole("option", { name: "qwen3:8b" }).click();
  await press(page, "Continue");
  await press(page, "No repository");
  await expect(page.getByLabel("Team name")).toHaveValue("Starter 2");
  await press(page, "Start chatting");
  await expect(page).toHaveURL(/\/teams\//);
  expect((await body(api.GET("/api/teams"))).teams.map(({ name }) => name)).toEqual(["Starter 2", "Starter"]);
  expect((await body(api.GET("/api/status"))).defaultModel).toBe("ollama/qwen3:8b");
});

test("a server that lists no models can still be used, by typing a model's name", async ({
  page,
  catalog,
}) => {
  await page.goto("/onboarding");
  await page.getByRole("radio", { name: /^Another server/ }).check();
  await page.getByLabel("Name").fill("lab");
  await page.getByLabel("Address", { exact: true }).fill(`${catalog.url}/unlisted`);
  await press(page, "Continue");
  await expect(page.getByRole("alert")).toContainText("404");
  await check(page, "onboarding-no-list");
  await press(page, "Save it anyway");
  await page.getByPlaceholder("Search models").fill("qwen3-coder");
  await page.getByRole("option", { name: "Use lab/qwen3-coder" }).click();
  await press(page, "Continue");
  await expect(page).toHaveURL(/step=repository.*model=lab%2Fqwen3-coder/);
});

test("onboarding can be skipped", async ({ page }) => {
  await page.goto("/");
  await press(page, "Skip setup");
  await expect(page).toHaveURL("/teams");
  await page.goto("/");
  await expect(page).toHaveURL(/\/teams/);
});

test("settings add, replace and remove a provider, and set the default model and a price", async ({
  page,
  api,
  model,
  catalog,
}) => {
  const dialog = page.getByRole("dialog");
  const lab = async () =>
    (await body(api.GET("/api/providers"))).providers.find(({ name }) => name === "lab");
  await page.goto("/settings");
  await expect(page.getByText("Agents have no model yet.")).toBeVisible();
  await press(page, "Add provider");
  await page.getByLabel("Name").fill("openai");
  await expect(dialog).toContainText("A provider has this name already.");
  await page.getByLabel("Name").fill("lab");
  await page.getByLabel("Address").fill(model.url);
  await page.getByLabel("API key").fill(API_KEY);
  await press(page, "Test");
  await expect(dialog).toContainText("It lists 3 models");
  await check(page, "settings-provider");
  await press(page, "Save");
  await expect(page.getByText("Key stored")).toBeVisible();

  await page.getByRole("combobox", { name: "Default model" }).click();
  await page.getByRole("option", { name: `lab/${MODELS[2]}` }).click();
  await expect(page.getByRole("combobox", { name: "Default model" })).toHaveText(`lab/${MODELS[2]}`);
  expect((await body(api.GET("/api/status"))).defaultModel).toBe(`lab/${MODELS[2]}`);

  await press(page, "Set a price");
  await dialog.getByRole("combobox", { name: "Model" }).click();
  await expect(page.getByRole("option")).toHaveCount(3);
  await check(page, "settings-price");
  await page.getByPlaceholder("Search models").fill("lab/unlisted");
  await page.keyboard.press("Enter");
  await page.getByLabel("Input").fill("0.25");
  await page.getByLabel("Output").fill("2");
  await press(page, "Save");
  await expect(page.getByText("Input $0.25 · Output $2.00 · Cache read $0.25")).toBeVisible();
  await check(page, "settings-filled");
  await press(page, "Edit the price of lab/unlisted");
  await page.reload();
  await press(page, "Remove");
  await expect(page.getByText("List prices apply")).toBeVisible();

  await press(page, "Edit lab");
  await page.getByLabel("Address").fill(catalog.url);
  await expect(dialog).toContainText("A new address needs the key again.");
  await page.getByLabel("API key").fill("another-key-0123456789");
  await press(page, "Save");
  await expect(dialog).toBeHidden();
  expect((await lab())?.baseUrl).toBe(catalog.url);

  await press(page, "Edit lab");
  await press(page, "Remove");
  await press(page, "Forget");
  await expect(page.getByText("This model's provider is not set up")).toBeVisible();
  expect(await lab()).toBeUndefined();
});
