// Budgets, caps, rules, approvals, the audit log and the emergency stop.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Locator, Page } from "@playwright/test";
import {
  type Api,
  body,
  call,
  expect,
  expectAccessible,
  FIX,
  gate,
  HOSTILE,
  say,
  screenshot,
  screenshots,
  test,
  turns,
  VERIFY,
} from "./rig";

test.use({ timezoneId: "Asia/Tokyo" });

const press = (within: Page | Locator, name: string) =>
  within.getByRole("button", { name, exact: true }).click();
const field = (page: Page, name: string) => page.getByLabel(name, { exact: true });
const shell = (command: string) => call("shell", { command });
const budgets = async (api: Api) => (await body(api.GET("/api/governance/budgets"))).budgets;
const governance = async (api: Api) => (await body(api.GET("/api/governance"))).governance;
const start = (api: Api, goal: string) => body(api.POST("/api/missions", { body: { goal } }));
const askBefore = (api: Api, tool: string) =>
  api.POST("/api/governance/rules", { body: { rule: { effect: "ask", tool } } });
const allDone = (api: Api) =>
  expect
    .poll(async () => [...new Set((await body(api.GET("/api/board"))).tasks.map(({ status }) => status))])
    .toEqual(["done"]);

async function check(page: Page, name: string) {
  await expectAccessible(page);
  await screenshots(page, `governance-${name}`);
}

test("a budget is created, pauses work, is resumed with grace, changed and deleted", async ({
  page,
  api,
}) => {
  await page.goto("/governance");
  await expect(page.getByText("No budgets")).toBeVisible();
  await press(page, "New budget");
  await field(page, "Limit").fill("0.01");
  await page.getByRole("radio", { name: /^Hard cap/ }).check();
  await check(page, "new-budget");
  await press(page, "Create budget");
  const row = page.getByRole("article", { name: "Whole installation" });
  await expect(row).toContainText(/Daily, resets in .*Asia\/Tokyo/);

  await press(page, "New budget");
  await field(page, "Team").selectOption({ label: "Starter" });
  await field(page, "Counted in").selectOption("tokens");
  await field(page, "Limit").fill("2000000");
  await press(page, "Create budget");
  await expect(page.getByRole("article", { name: "Starter" })).toContainText("0 tokens of 2,000,000 tokens");

  await start(api, "Summarise the logs");
  await press(row, "Resume");
  await press(page.getByRole("dialog"), "Resume");
  await expect(page.getByRole("alert")).toContainText("will pause it again");
  await field(page, "Grace in dollars").fill("2");
  await press(page.getByRole("dialog"), "Resume");
  await allDone(api);
  await expect(row).toContainText("$0.0042 of $2.00 with grace");

  await press(row, "Change");
  await page.reload();
  await field(page, "Limit").fill("0.02");
  await press(page, "Save");
  await expect(row.getByRole("progressbar")).toHaveAttribute("aria-valuenow", "21");
  await check(page, "budgets");
  const tenant = { scope: "tenant", scopeId: "default" } as const;
  await api.POST("/api/governance/budgets", { body: { ...tenant, limitUsdCents: 0.4 } });
  await press(row, "Resume");
  await press(page.getByRole("dialog"), "Resume");
  await expect(page.getByRole("alert")).toContainText("will pause it again");
  await page.keyboard.press("Escape");
  await expect(row).toContainText("Will pause again");
  await screenshot(page, "governance-will-pause");
  await press(row, "More actions");
  await page.getByRole("menuitem", { name: "Switch to warn only" }).click();
  await expect(row).toContainText("Warn only");
  await press(row, "More actions");
  await page.getByRole("menuitem", { name: "Delete" }).click();
  await expect(row).toHaveCount(0);
  expect(await budgets(api)).toMatchObject([{ scope: "team", limitTokens: 2_000_000, mode: "warn" }]);
});

test("a run ceiling and a token cap are raised from the Inbox", async ({ page, api }) => {
  await page.goto("/governance?section=caps");
  for (const [name, value] of [
    ["Run ceiling in dollars", "0.01"],
    ["Fan-out", "3"],
  ] as const) {
    await field(page, name).fill(value);
    await field(page, name).press("Enter");
    await expect(page.getByRole("button", { name: "Save" })).toHaveCount(0);
  }
  expect((await governance(api)).caps).toMatchObject({ runCeilingUsd: 0.01, fanOut: 3 });
  await check(page, "caps");
  await start(api, "Under a ceiling");
  await page.goto("/inbox");
  await field(page, "New cap in dollars").fill("3");
  await press(page, "Raise cap");
  await allDone(api);

  await page.goto("/governance?section=caps");
  await page.getByRole("button", { name: "Reset" }).first().click();
  await expect(field(page, "Run ceiling in dollars")).toHaveValue("");
  await api.POST("/api/governance/budgets", {
    body: { scope: "tenant", scopeId: "default", limitTokens: 1500, mode: "cap" },
  });
  await start(api, "Under a token cap");
  await page.goto("/inbox");
  await field(page, "New cap in tokens").fill("900000");
  await press(page, "Raise cap");
  await allDone(api);
  expect(await budgets(api)).toMatchObject([{ limitTokens: 900_000 }]);
});

test("a rule is tried, saved, enforced, moved and revoked", async ({ page, api, model }) => {
  model.script = turns(shell("echo hello"), shell("ls"), say("Done."));
  await start(api, "Greet");
  await allDone(api);
  await askBefore(api, "write_file");
  await page.goto("/governance?section=rules&new=rule");
  await field(page, "Effect").selectOption("deny");
  await field(page, "Command").fill("echo *");
  await field(page, "Note").fill("No chatter");
  await press(page, "Try on past calls");
  await expect(page.getByRole("region", { name: "Trial" })).toContainText(
    /1 of the last 2 calls.*Allow.*Deny.*echo hello/,
  );
  expect((await governance(api)).rules).toHaveLength(1);
  await check(page, "new-rule");
  await press(page, "Save rule");
  const rules = page.getByRole("list", { name: "Rules" }).getByRole("listitem");
  await expect(rules).toContainText(["Deny shell: echo *", "Ask before write_file"]);
  await expect(page.getByText("Commands are sandboxed")).toBeVisible();
  await check(page, "rules");

  await start(api, "Greet again");
  await allDone(api);
  expect(model.seen.some(({ last }) => last.includes("No chatter"))).toBe(true);
  await press(rules.first(), "Move down");
  await expect(rules).toContainText(["Ask before write_file", "Deny shell: echo *"]);
  await press(rules.last(), "Revoke");
  await page.getByRole("radio", { name: /^Careful/ }).click();
  await expect(page.getByRole("radio", { name: /^Careful/ })).toBeChecked();
  expect(await governance(api)).toMatchObject({
    preset: "careful",
    rules: [{ text: "Ask before write_file" }],
  });
  await page.goto("/activity");
  await expect(page.getByRole("button", { name: "Denied: Run echo hello" })).toBeVisible();
});

test("the audit log is filtered, paged and verified", async ({ page, api, model }) => {
  model.script = turns(shell(`echo '${HOSTILE.replaceAll("'", "")}'`), say("Done."));
  for (let fanOut = 1; fanOut <= 50; fanOut++)
    await api.PATCH("/api/governance", { body: { caps: { fanOut } } });
  await api.POST("/api/governance/budgets", {
    body: { scope: "tenant", scopeId: "default", limitUsdCents: 500 },
  });
  const { run } = await start(api, "Say something");
  await allDone(api);
  await page.goto("/governance?section=audit");
  const rows = page.getByRole("list", { name: "Audit entries" }).getByRole("listitem");
  await expect(rows).toHaveCount(50);
  await check(page, "audit");
  await press(page, "Show older");
  const { audit } = await body(api.GET("/api/governance/audit", { params: { query: { limit: 500 } } }));
  await expect(rows).toHaveCount(audit.length);

  await field(page, "Type").selectOption("budget");
  await expect(rows).toHaveText([/You.*\$5\.00/]);
  await field(page, "Agent").selectOption(run.agentId);
  await expect(page.getByText("Nothing matches")).toBeVisible();
  await field(page, "Type").selectOption("tool_call");
  await field(page, "Time").selectOption("1h");
  await page.reload();
  await expect(rows).toHaveText([new RegExp(`${run.agentName}.*<img src=.*Say something`)]);
  await expect(page.locator("img[src*=hostile]")).toHaveCount(0);

  await press(page, "Verify the log");
  const dialog = page.getByRole("dialog");
  await expect(dialog).toContainText("The chain holds");
  const head = await dialog.locator("pre").innerText();
  await field(page, "An earlier head").fill(head);
  await press(page, "Verify again");
  await expect(dialog).toContainText("includes your earlier head");
  await check(page, "verify");
  await field(page, "An earlier head").fill(`1:${"0".repeat(64)}`);
  await press(page, "Verify again");
  await expect(dialog).toContainText("rewritten or cut short");
  await page.keyboard.press("Escape");

  await page.clock.setFixedTime(Date.now() + 2 * 3_600_000);
  await page.reload();
  await expect(page.getByText("Nothing matches")).toBeVisible();
  await field(page, "Time").selectOption("24h");
  await expect(rows).toHaveCount(1);
});

test("the emergency stop parks everything until it is released", async ({ page, api, model }) => {
  model.script = () =>
    model.seen.length === 1 ? { text: "Thinking hard", hold: gate().opened } : say("Done.");
  const { task } = await start(api, "Think");
  await expect.poll(() => model.seen.length).toBe(1);
  await page.goto("/board");
  await press(page, "Emergency stop");
  await press(page, "Cancel");
  expect((await governance(api)).haltedAt).toBeFalsy();
  await page.keyboard.press("Control+k");
  await page.keyboard.type("emergency");
  await page.keyboard.press("Enter");
  await press(page, "Stop everything");
  const banner = page.getByRole("alert").filter({ hasText: "The emergency stop is on" });
  await expect(banner).toBeVisible();
  await check(page, "halt");
  await page.goto(`/inbox?task=${task.id}`);
  await press(page.getByRole("dialog"), "Release");
  await allDone(api);

  await page.setViewportSize({ width: 390, height: 844 });
  await page.goto("/teams");
  await press(page.getByRole("navigation"), "More");
  await page.getByRole("menuitem", { name: "Emergency stop" }).click();
  await press(page, "Stop everything");
  await press(banner, "Release");
  await expect(banner).toHaveCount(0);
});

test.describe("on a phone", () => {
  test.use({ viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true });

  test("approvals are denied, allowed once and allowed always", async ({ page, api, model, repo }) => {
    const long = `echo '${HOSTILE}' # \u202e\n${"true\n".repeat(20)}echo the-last-line`;
    model.script = turns(shell(long), call("edit_file", FIX), shell("touch notes.txt"), say("Fixed."));
    await api.PATCH("/api/governance", { body: { preset: "careful" } });
    await askBefore(api, "shell");
    const { task } = await body(
      api.POST("/api/missions", {
        body: { goal: "Fix addition", repoPath: repo.path, verifyCommand: VERIFY },
      }),
    );
    await page.goto("/inbox");
    const card = page.getByRole("article", { name: /^Approval for/ });
    await expect(card).toContainText(HOSTILE);
    await expect(card).toContainText("\\u{202e}");
    await expect(page.locator("img[src*=hostile]")).toHaveCount(0);
    await expect(card.getByRole("timer")).toContainText("Expires in");
    await check(page, "approval-command");
    await press(card, "Show all 22 lines");
    await expect(card).toContainText("the-last-line");
    await press(card, "Deny");
    await field(page, "Reason").fill("Edit the file instead");
    await press(card, "Deny the call");
    await expect(card).toContainText(FIX.new_string.trim());
    expect(model.seen.at(-1)?.last).toContain("Edit the file instead");

    const [rule] = (await governance(api)).rules;
    await api.DELETE("/api/governance/rules/{id}", { params: { path: { id: rule?.id ?? "" } } });
    await page.goto(`/board?task=${task.id}`);
    await expect(card).toContainText(FIX.new_string.trim());
    await check(page, "approval-drawer");
    await card.getByRole("button", { name: "Allow once" }).tap();
    await expect(card).toContainText("touch notes.txt");

    await page.goto("/governance?section=approvals");
    await press(card, "Always");
    const offered = await card.getByRole("listitem").allInnerTexts();
    await page.setViewportSize({ width: 1360, height: 850 });
    await check(page, "queue");
    await press(card, "Save and allow");
    await allDone(api);
    await expect(page.getByText("No pending approvals")).toBeVisible();
    await expect(page.locator("summary")).toContainText(["Allowed", "Allowed", "Denied"]);
    expect((await governance(api)).rules.map(({ text }) => text)).toEqual(offered);
  });
});

test("a delegation is approved in chat, and a late answer changes nothing", async ({ page, api, model }) => {
  model.script = ({ tools, turn }) =>
    tools.includes("delegate") && turn === 0
      ? call("delegate", { assignee: "Builder", task: "Count the files" })
      : say("Counted.");
  const [team] = (await body(api.GET("/api/teams"))).teams;
  const id = team?.id ?? "";
  await api.PATCH("/api/teams/{id}", { params: { path: { id } }, body: { approvesDelegations: true } });
  await page.goto(`/teams/${id}`);
  await page.getByRole("textbox", { name: "Message Starter" }).fill("How many files?");
  await page.keyboard.press("Enter");
  const card = page.getByRole("region", { name: "Chat" }).getByRole("article", { name: /^Approval for/ });
  await expect(card).toContainText(/assignee: Builder.*Count the files/s);
  await expect(card.getByRole("button")).toHaveText(["", "Deny", "Allow once"]);
  await check(page, "approval-chat");

  // Someone else's answer arrives while this page's is on its way.
  const [approval] = (await body(api.GET("/api/tools/approvals"))).approvals;
  await page.route("**/resolve", async (route) => {
    await api.POST("/api/tools/approvals/{id}/resolve", {
      params: { path: { id: approval?.id ?? "" } },
      body: { decision: "allow_once" },
    });
    await route.continue();
  });
  await press(card, "Deny");
  await press(card, "Deny the call");
  await expect(page.getByText("The approval is already allowed. Your answer changed nothing.")).toBeVisible();

  // The delegated task's own request shows in the same chat, once.
  await page.unroute("**/resolve");
  await expect(page.getByRole("group", { name: "Task: Count the files" })).toContainText("Needs approval");
  await expect(card).toHaveText([/Builder wants to delegate/]);
  await press(card, "Deny");
  await press(card, "Deny the call");
  await expect(card).toHaveCount(0);
  await allDone(api);
});

test("forms save grants, the network switch and approval of delegations", async ({
  page,
  api,
  repo,
  scratch,
}) => {
  const data = join(scratch, "data");
  mkdirSync(data);
  const { team } = await body(api.POST("/api/teams", { body: { name: "Core", repoPath: repo.path } }));
  const stored = async () =>
    (await body(api.GET("/api/repository", { params: { query: { repoPath: repo.path } } }))).repository;
  for (const [name, value] of [
    ["More paths to read", data],
    ["Set-up command", "true"],
  ] as const) {
    await page.goto(`/teams/${team.id}?edit=true`);
    await field(page, name).fill(value);
    await field(page, "Ask me before each delegation").check();
    await press(page, "Save");
    await expect(page.getByRole("dialog")).toHaveCount(0);
  }
  expect(await stored()).toMatchObject({ readPaths: [data], setupCommand: "true" });
  expect((await body(api.GET("/api/teams"))).teams).toContainEqual(
    expect.objectContaining({ name: "Core", approvesDelegations: true }),
  );

  await page.goto("/teams?new=agent");
  await field(page, "Name").fill("Offline");
  await page.getByLabel("Its commands may use the network").uncheck();
  await press(page, "Create agent");
  await expect(page.getByRole("dialog")).toHaveCount(0);
  expect((await body(api.GET("/api/agents"))).agents).toContainEqual(
    expect.objectContaining({ name: "Offline", network: false }),
  );

  await page.goto("/board?new=task");
  await field(page, "Title").fill("Plan it");
  await page.getByRole("dialog").getByLabel("Team", { exact: true }).selectOption({ label: "Starter" });
  await field(page, "Ask me before each delegation").check();
  await press(page, "Create task");
  await expect(page.getByRole("dialog")).toHaveCount(0);
  expect((await body(api.GET("/api/board"))).tasks).toMatchObject([{ approvesDelegations: true }]);
});

test("onboarding sets a daily cap unless it is declined", async ({ page, api }) => {
  const reachLastStep = async () => {
    await page.goto(
      "/onboarding?step=repository&provider=openrouter&model=openrouter/anthropic/claude-haiku-4.5",
    );
    await press(page, "No repository");
    await expect(field(page, "Daily cap in dollars")).toHaveValue("20");
  };
  const finish = async (button: string) => {
    await press(page, button);
    await expect(page).toHaveURL(/\/teams/);
    return budgets(api);
  };
  await reachLastStep();
  await expect(page.getByText("They do have the network")).toBeVisible();
  await check(page, "onboarding");
  await page.getByLabel("Cap what all agents spend in a day").uncheck();
  expect(await finish("Start chatting")).toEqual([]);

  await reachLastStep();
  await field(page, "Daily cap in dollars").fill("7.5");
  const cap = { scope: "tenant", mode: "cap", period: "daily", timezone: "Asia/Tokyo" };
  expect(await finish("Start chatting")).toMatchObject([{ ...cap, limitUsd: 7.5 }]);
  await page.goto("/onboarding");
  expect(await finish("Skip setup")).toMatchObject([{ ...cap, limitUsd: 7.5 }]);

  await api.DELETE("/api/governance/budgets/{scope}/{id}", {
    params: { path: { scope: "tenant", id: "default" } },
  });
  await page.goto("/onboarding");
  expect(await finish("Skip setup")).toMatchObject([{ ...cap, limitUsd: 20 }]);
});
