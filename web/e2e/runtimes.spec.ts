// Runtimes, subscriptions and attached agents, with the real Claude Code.

import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import {
  API_KEY,
  type Api,
  body,
  call,
  expect,
  expectAccessible,
  FIX,
  gate,
  MODELS,
  type Model,
  pinned,
  type Script,
  say,
  screenshots,
  test,
  turns,
  VERIFY,
} from "./rig";

const CLAUDE = { path: { id: "claude-code" } };
const HAIKU = "claude-code/claude-haiku-4-5";
const NO_KEY = { OPENROUTER_API_KEY: undefined, TUGLINE_MODEL: undefined };
const LOGIN = "tugline runtime login claude-code";

const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const combobox = (page: Page, name: string) => page.getByRole("combobox", { name, exact: true });

async function check(page: Page, name: string) {
  await expectAccessible(page);
  await screenshots(page, name);
}

/** Points Claude Code at the scripted model, and gives it an account with no login yet. */
async function beginLogin(api: Api, model: Model) {
  const { origin, hostname } = new URL(model.url);
  // The scripted model refuses to be a proxy, so nothing else that the program tries leaves this machine.
  const variables = { ANTHROPIC_BASE_URL: origin, HTTPS_PROXY: origin, NO_PROXY: hostname };
  await api.PUT("/api/runtimes/{id}", { params: CLAUDE, body: { variables } });
  return (await body(api.POST("/api/accounts", { body: { runtime: "claude-code" } }))).folder;
}

/** Leaves what the program's own login would. */
function finishLogin(folder: string) {
  const claudeAiOauth = {
    accessToken: "dummy",
    refreshToken: "dummy",
    expiresAt: 4102444800000,
    scopes: ["user:inference"],
    subscriptionType: "max",
  };
  writeFileSync(join(folder, ".credentials.json"), JSON.stringify({ claudeAiOauth }));
}

async function subscribe(api: Api, model: Model) {
  finishLogin(await beginLogin(api, model));
  await api.GET("/api/runtimes");
}

const fixInClaude = turns(
  call("Read", { file_path: FIX.path }),
  call("Edit", { file_path: FIX.path, old_string: FIX.old_string, new_string: FIX.new_string }),
  say("It adds now."),
);

test.describe("with no key", () => {
  test.use({ variables: NO_KEY });

  test("Settings finds a program, and keeps its account and the user's own agents", async ({
    page,
    api,
    model,
    server,
  }) => {
    const dialog = page.getByRole("dialog");
    const claude = page.getByRole("group", { name: "Claude Code" });
    const stored = async (id: string) =>
      (await body(api.GET("/api/runtimes"))).runtimes.find((runtime) => runtime.id === id);
    mkdirSync(join(server.home, ".claude"));
    writeFileSync(join(server.home, ".claude/CLAUDE.md"), "Be brief.");
    const asked: string[] = [];
    page.on("request", (request) => asked.push(`${request.method()} ${new URL(request.url()).pathname}`));

    await page.goto("/settings");
    await expect(combobox(page, "Default model")).toBeVisible();
    expect(asked).not.toContain("GET /api/runtimes");
    await page.getByRole("tab", { name: "Runtimes" }).click();
    await expect(claude).toContainText("Not installed");
    await expect(claude.getByText(`${(await stored("claude-code"))?.installCommand}`)).toBeVisible();
    await screenshots(page, "runtimes-missing");

    await claude.getByRole("button", { name: "Set path" }).click();
    await dialog.getByLabel("Program").fill("bin/claude");
    await button(page, "Save").click();
    await expect(dialog.getByRole("alert")).toContainText("neither a name nor a whole path");
    await dialog.getByLabel("Program").fill(pinned("claude"));
    await button(page, "Save").click();
    await expect(claude.getByText("Tested", { exact: true })).toBeVisible();
    await expect(claude).toContainText("There is no model that Claude Code can use.");
    await expect(claude.locator("pre")).toHaveText(LOGIN);
    await expect(claude).toContainText("An agent's shell can read that login.");

    const folder = await beginLogin(api, model);
    await expect(claude).toContainText("Not signed in");
    finishLogin(folder);
    await button(page, "Check again").click();
    await expect(claude.getByText("Signed in", { exact: true })).toBeVisible();
    await expect(claude.getByText("Ready", { exact: true })).toBeVisible();
    await claude.getByLabel("Bring over my personal instructions").check();
    await claude.getByLabel("Runs at once on claude-code").fill("5");
    await page.keyboard.press("Enter");
    await expect(claude).toContainText("In use by 0 of 5 runs.");
    expect(await stored("claude-code")).toMatchObject({ usesPersonalInstructions: true });
    await claude.locator("pre").scrollIntoViewIfNeeded();
    await check(page, "runtimes");

    await button(page, "Remove the account claude-code").click();
    expect(existsSync(folder)).toBe(true);
    await dialog.getByRole("button", { name: "Remove" }).click();
    await expect(claude.getByText("Not ready")).toBeVisible();
    expect(existsSync(folder)).toBe(false);
    await claude.getByRole("button", { name: "Reset" }).click();
    await dialog.getByRole("button", { name: "Reset" }).click();
    await expect(claude).toContainText("Not installed");

    await button(page, "Add ACP agent").click();
    await dialog.getByLabel("Name", { exact: true }).fill("claude-code");
    await expect(button(page, "Save")).toBeDisabled();
    await dialog.getByLabel("Name", { exact: true }).fill("mine");
    await dialog.getByLabel("Program").fill("my-agent");
    await dialog.getByLabel("Arguments").fill("--acp\ntwo words\n");
    await dialog.getByLabel("Variables").fill("MODE=a=b");
    await screenshots(page, "runtimes-add");
    await button(page, "Save").click();
    const mine = page.getByRole("group", { name: "mine" });
    await expect(mine).toContainText("the server finds no program my-agent");
    expect(await stored("mine")).toMatchObject({
      command: ["my-agent", "--acp", "two words"],
      variables: ["MODE"],
    });
    await mine.getByRole("button", { name: "Remove" }).click();
    await dialog.getByRole("button", { name: "Remove" }).click();
    await expect(mine).toBeHidden();
    expect(asked).not.toContain("POST /api/accounts");
  });
});

test("a token is shown once, opens the team's tools, and is revoked", async ({ page, api }) => {
  const [team] = (await body(api.GET("/api/teams"))).teams;
  await page.goto(`/teams/${team?.id}?tab=members`);
  await button(page, "Attach an agent").click();
  await page.getByLabel("Name").fill("Editor");
  await button(page, "Create token").click();
  const settings = await page.locator("pre", { hasText: "Bearer" }).innerText();
  const { url, headers } = JSON.parse(settings).mcpServers.tugline;
  const token = headers.Authorization.replace("Bearer ", "");
  await expect(page.locator("pre", { hasText: "TUGLINE_MCP_TOKEN" })).toContainText(token);
  await check(page, "attach-token");
  await button(page, "Done").click();
  const attached = page.getByRole("list", { name: "Attached agents" });
  await expect(attached).toContainText("never used");
  await expect(page.locator("body")).not.toContainText(token);

  const readTeam = () =>
    page.request.post(url, {
      headers: { ...headers, accept: "application/json, text/event-stream" },
      data: { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "read_team", arguments: {} } },
    });
  expect(await (await readTeam()).text()).toContain("Builder");
  await expect(attached).toContainText("last used");
  await screenshots(page, "attached");
  await button(page, "Revoke Editor").click();
  await button(page, "Revoke").click();
  // An open dialog hides the list too.
  await expect(button(page, "Revoke")).toBeHidden();
  await expect(attached).toBeHidden();
  await expect.poll(async () => (await readTeam()).status()).toBe(401);
});

test.describe("with Claude Code installed", () => {
  test.use({ programs: ["claude"] });

  test("a team and its agents take a runtime, and an agent's page says what holds", async ({
    page,
    api,
    model,
  }) => {
    await subscribe(api, model);
    await api.PUT("/api/providers/{name}", {
      params: { path: { name: "openai" } },
      body: { apiKey: API_KEY },
    });
    await page.goto("/teams?new=team");
    await page.getByRole("radio", { name: /^Starter/ }).check();
    await button(page, "Next").click();
    await page.getByLabel("Name", { exact: true }).fill("Shop");
    await combobox(page, "Model").click();
    await expect(page.getByRole("option", { name: /^openai/ })).toHaveCount(MODELS.length);
    await page.keyboard.press("Escape");
    await combobox(page, "Runtime").selectOption({ label: "Claude Code" });
    await combobox(page, "Model").click();
    await expect(page.getByRole("option", { name: "claude-haiku-4-5" })).toBeVisible();
    await expect(page.getByRole("option", { name: /^openai/ })).toHaveCount(0);
    await page.getByRole("option", { name: "claude-haiku-4-5" }).click();
    await screenshots(page, "team-runtime");
    await button(page, "Create team").click();
    await page.getByRole("tab", { name: "Members" }).click();
    await expect(page.getByRole("tabpanel").getByText("claude-code", { exact: true })).toHaveCount(2);
    await expect(page.locator(".react-flow").getByText("claude-code", { exact: true })).toHaveCount(2);
    await screenshots(page, "members-runtime");

    await page.getByRole("tabpanel").getByRole("link", { name: "Builder" }).click();
    await button(page, "Subscription: may pass a cap").click();
    const guarantee = page.getByRole("region", { name: "Guarantee" });
    await expect(guarantee).toContainText(`claude-code (${HAIKU})`);
    await expect(guarantee).toContainText("stops at the first report past a hard cap");

    const edit = async () => {
      await button(page, "Manage Builder").click();
      await page.getByRole("menuitem", { name: "Edit agent" }).click();
    };
    await edit();
    await button(page, "Add fallback").click();
    await combobox(page, "Runtime of fallback 1").selectOption("claude-code");
    await button(page, "Add fallback").click();
    await combobox(page, "Model of fallback 2").click();
    await page.getByRole("option", { name: `openrouter/${MODELS[1]}` }).click();
    await button(page, "Move fallback 2 up").click();
    await check(page, "agent-fallbacks");
    await button(page, "Save").click();
    await expect(guarantee).toContainText(`native (openrouter/${MODELS[1]}), then claude-code`);
    await screenshots(page, "agent-guarantee");

    await api.DELETE("/api/accounts/{name}", { params: { path: { name: "claude-code" } } });
    await expect(button(page, "Cannot run")).toBeVisible();
    await expect(guarantee.getByRole("alert")).toContainText("claude-code");
    await edit();
    await combobox(page, "Runtime").selectOption("native");
    await button(page, "Save").click();
    await expect(button(page, "Hard caps hold")).toBeVisible();
    await expect(guarantee).toContainText("a hard cap is never passed");
  });

  test("a task at a usage limit is tried again, and then reassigned", async ({ page, api, model, repo }) => {
    await subscribe(api, model);
    const [limitedUntil, reply] = [Date.now() + 3_600_000, gate()];
    const native = turns({ ...call("edit_file", FIX), hold: reply.opened }, say("Fixed."));
    model.script = (seen) => (seen.tools.includes("edit_file") ? native(seen) : { limitedUntil });
    const mission = { goal: "Fix add", repoPath: repo.path, verifyCommand: VERIFY, model: HAIKU };
    const { task } = await body(api.POST("/api/missions", { body: mission }));
    await page.goto(`/settings?tab=runtimes&task=${task.id}`);
    await expect(button(page, "Try now")).toBeVisible();
    await expect(page.getByText(/Limited until/)).toBeVisible();
    await screenshots(page, "task-quota");
    await page.getByRole("tab", { name: "Runs" }).click();
    await expect(page.getByRole("list", { name: "Runs" })).toContainText("Waiting for the provider");
    await page.getByRole("tab", { name: "Overview" }).click();
    const tries = model.seen.length;
    await button(page, "Try now").click();
    await expect.poll(() => model.seen.length).toBeGreaterThan(tries);

    await expect(button(page, "Reassign…")).toHaveCount(2);
    await button(page, "Reassign…").last().click();
    await combobox(page, "Runtime").selectOption("native");
    await combobox(page, "Model").click();
    await page.getByRole("option", { name: `openrouter/${MODELS[0]}` }).click();
    await screenshots(page, "task-reassign");
    await button(page, "Reassign").click();

    // The run that took over is in the middle of a reply, and is moved as well.
    await expect.poll(() => model.seen.at(-1)?.request.model).toBe(MODELS[0]);
    await expect(button(page, "Try now")).toBeHidden();
    await button(page, "Reassign…").click();
    await combobox(page, "Model").click();
    await page.getByRole("option", { name: `openrouter/${MODELS[1]}` }).click();
    await button(page, "Reassign").click();
    await expect.poll(() => model.seen.at(-1)?.request.model).toBe(MODELS[1]);
    reply.open();
    await expect(button(page, "Status: Done")).toBeVisible();
    await page.getByRole("tab", { name: "Runs" }).click();
    await expect(page.getByRole("list", { name: "Runs" }).getByText(/^Reassigned/)).toHaveCount(2);

    await page.goto("/activity?kind=run,limit");
    await expect(page.getByRole("button", { name: /^Usage limit/ })).toHaveCount(2);
    await expect(page.getByRole("button", { name: /^Handed off .*claude-code.* → .*native/ })).toBeVisible();
    await screenshots(page, "feed-handoff");
  });

  test("a hard cap that a subscription has passed shows by how much", async ({ page, api, model, repo }) => {
    await subscribe(api, model);
    model.script = fixInClaude;
    await api.POST("/api/governance/budgets", {
      body: { scope: "tenant", scopeId: "default", mode: "cap", limitTokens: 1000 },
    });
    await api.POST("/api/missions", { body: { goal: "Fix add", repoPath: repo.path, model: HAIKU } });
    await page.goto("/governance");
    await expect(page.getByRole("article")).toContainText("Paused");
    const [budget] = (await body(api.GET("/api/governance/budgets"))).budgets;
    const over = ((budget?.spentTokens ?? 0) - 1000).toLocaleString("en");
    await expect(page.getByRole("article")).toContainText(`${over} tokens over the cap`);
    await screenshots(page, "budget-overshoot");
  });

  test.describe("and no key", () => {
    test.use({ variables: NO_KEY });

    test("a subscription alone gets to a finished, verified task", async ({ page, api, model, repo }) => {
      const lead: Script = turns(
        call("mcp__tugline__delegate", { assignee: "Builder", task: "Fix add" }),
        say("The sum is fixed."),
      );
      model.script = (seen) => (seen.tools.includes("Edit") ? fixInClaude(seen) : lead(seen));
      await page.goto("/");
      await page.getByRole("radio", { name: /^Claude Code Found/ }).check();
      await expect(page.getByText(LOGIN)).toBeInViewport();
      await expect(button(page, "Continue")).toBeDisabled();
      await check(page, "onboarding-subscription");

      const folder = await beginLogin(api, model);
      finishLogin(folder);
      await button(page, "Check again").click();
      await expect(page.getByRole("radio", { name: /^Claude Code Signed in/ })).toBeChecked();
      await button(page, "Continue").click();
      await page.getByRole("option", { name: "claude-haiku-4-5" }).click();
      await screenshots(page, "onboarding-account-model");
      await button(page, "Continue").click();
      await expect(page).toHaveURL(/step=repository/);
      await page.reload();
      await page.getByLabel("Repository", { exact: true }).fill(repo.path);
      await page.getByLabel("Verify command").fill(VERIFY);
      await button(page, "Continue").click();
      await button(page, "Start chatting").click();

      await page.getByRole("textbox", { name: "Message Starter" }).fill("Adding is broken");
      await page.keyboard.press("Enter");
      const tasks = async () => (await body(api.GET("/api/board"))).tasks;
      await expect
        .poll(tasks, { timeout: 60_000 })
        .toMatchObject([{ status: "done", verification: "passed" }]);
      await expect(page.getByText("The sum is fixed.").first()).toBeVisible();
      const { agents } = await body(api.GET("/api/teams/{id}", { params: { path: { id: "Starter" } } }));
      expect(agents).toMatchObject(Array(2).fill({ runtime: "claude-code", model: HAIKU }));
      expect((await body(api.GET("/api/status"))).defaultModel).toBe(HAIKU);

      await page.goto("/activity?kind=tool,cost,program");
      await expect(page.getByRole("button", { name: /^\$[\d.]+ list-price value/ }).first()).toBeVisible();
      await page.getByRole("button", { name: "Edit …/add.sh" }).click();
      await expect(page.locator(".diff-code-insert")).toHaveText(FIX.new_string);
      await screenshots(page, "feed-program");
      await page.goto("/settings", { waitUntil: "networkidle" });
      await expect(combobox(page, "Default model")).toHaveText(HAIKU);
      await expect(page.getByText("is not set up")).toBeHidden();
    });
  });
});
