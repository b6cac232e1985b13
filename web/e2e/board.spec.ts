import type { Locator, Page } from "@playwright/test";
import type { Schemas } from "@/api/types";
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

const column = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const card = (page: Page, status: string, title: string) =>
  column(page, status).getByRole("link", { name: title, exact: true });
const toasts = (page: Page) => page.getByRole("region", { name: "Notifications" });

const create = async (api: Api, title: string, rest: Partial<Schemas["NewTask"]> = {}) =>
  (await body(api.POST("/api/board", { body: { title, ...rest } }))).task;
const stored = async (api: Api, id: string) =>
  (await body(api.GET("/api/board/{id}", { params: { path: { id } } }))).task;

async function middle(target: Locator) {
  await expect(target).toBeVisible();
  const box = await target.boundingBox();
  if (!box) throw new Error("It is not on the page.");
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

/** Leaves the button down. */
async function carry(page: Page, from: Locator, to: Locator) {
  const start = await middle(from);
  await page.mouse.move(start.x, start.y);
  await page.mouse.down();
  await page.mouse.move(start.x + 10, start.y + 10, { steps: 2 });
  const end = await middle(to);
  await page.mouse.move(end.x, end.y, { steps: 4 });
  await expect(page.getByText(/^(Move it to|It cannot move from)/)).toBeVisible();
}

async function drag(page: Page, from: Locator, to: Locator) {
  await carry(page, from, to);
  await page.mouse.up();
  // The library swallows clicks for 50 ms after a drop.
  await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 60)));
}

test("a card goes only where it may, and comes back when the server refuses", async ({ page, api }) => {
  const task = await create(api, "Write the changelog");
  const parent = await create(api, "Ship it");
  await create(api, "Tag it", { parentTaskId: parent.id });
  await api.PATCH("/api/board/{id}", { params: { path: { id: parent.id } }, body: { status: "blocked" } });
  await page.goto("/board");

  await carry(page, card(page, "To do", task.title), column(page, "Done"));
  await expect(column(page, "Done")).toHaveAttribute("data-refuses", "true");
  await expect(column(page, "Blocked")).toHaveAttribute("data-refuses", "false");
  await screenshot(page, "board-refusing");
  await page.mouse.up();
  await expect(toasts(page)).toContainText("A task cannot move from To do to Done.");
  await expect(card(page, "To do", task.title)).toBeVisible();

  // The card moves before the server has heard of it.
  const patch = gate();
  await page.route(`**/api/board/${task.id}`, async (route) => {
    if (route.request().method() === "PATCH") await patch.opened;
    await route.continue();
  });
  await drag(page, card(page, "To do", task.title), column(page, "Blocked"));
  await expect(card(page, "Blocked", task.title)).toBeVisible();
  expect((await stored(api, task.id)).status).toBe("todo");
  patch.open();
  await expect(column(page, "Blocked").locator(`[data-task="${task.id}"]`)).toContainText(
    "marked it as blocked",
  );
  expect((await stored(api, task.id)).status).toBe("blocked");

  await drag(page, card(page, "Blocked", parent.title), column(page, "Done"));
  await page.getByRole("button", { name: "Mark done" }).click();
  await expect(page.getByRole("alert")).toContainText("It has unfinished subtasks.");
  await page.getByRole("button", { name: "Cancel", exact: true }).click();
  await expect(card(page, "Blocked", parent.title)).toBeVisible();
});

test("drops start an agent, stop a run, and override a check", async ({ page, api, model, repo }) => {
  model.script = turns({ text: "Let me think about this.", hold: gate().opened });
  const task = await create(api, "Fix addition", { repoPath: repo.path, verifyCommand: VERIFY });
  await page.goto("/board");

  await drag(page, card(page, "To do", task.title), column(page, "In progress"));
  await expect(page.getByRole("dialog", { name: "Start an agent" })).toBeVisible();
  await page.getByLabel("Budget in dollars").fill("1.5");
  await expectAccessible(page);
  await screenshot(page, "board-start");
  await page.getByRole("button", { name: "Start", exact: true }).click();
  await expect(column(page, "In progress")).toContainText("Working");
  const { budgets } = await body(api.GET("/api/governance/budgets"));
  expect(budgets).toMatchObject([{ scope: "run", mode: "cap", limitUsd: 1.5 }]);

  await drag(page, card(page, "In progress", task.title), column(page, "In review"));
  await expect(toasts(page)).toContainText("An agent is working on it");
  await expect(card(page, "In progress", task.title)).toBeVisible();
  await toasts(page).getByRole("button", { name: "Dismiss" }).click();

  await drag(page, card(page, "In progress", task.title), column(page, "Blocked"));
  await page.getByRole("dialog", { name: "Stop the run?" }).getByText("Stop and move").click();
  await expect.poll(async () => (await body(api.GET("/api/runs"))).runs[0]?.status).toBe("stopped");
  await page.reload();

  await drag(page, card(page, "Blocked", task.title), column(page, "Done"));
  await page.getByLabel("Reason").fill("Fixed upstream");
  await page.getByRole("button", { name: "Override and finish" }).click();
  await expect(column(page, "Done")).toContainText("Overridden");
  expect((await stored(api, task.id)).verdict?.summary).toContain("Fixed upstream");
});

test("the keyboard carries a card past the columns that refuse it", async ({ page, api }) => {
  const task = await create(api, "Older");
  await create(api, "Newer");
  await page.goto("/board");
  await card(page, "To do", "Newer").focus();
  for (const key of ["ArrowDown", "Space", "ArrowRight", "Escape"]) await page.keyboard.press(key);
  await expect(card(page, "To do", "Older")).toBeFocused();
  for (const key of ["Space", "ArrowRight", "ArrowRight"]) await page.keyboard.press(key);
  await expect(page.getByText("Move it to Blocked.")).toBeVisible();
  await page.keyboard.press("Space");
  await expect(card(page, "Blocked", "Older")).toBeFocused();
  expect((await stored(api, task.id)).status).toBe("blocked");
  await page.keyboard.press("ArrowLeft");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("dialog", { name: "Newer" })).toBeVisible();
});

test.describe("on a phone", () => {
  test.use({ viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true });

  test("a long press carries a card to another status", async ({ page, api, context }) => {
    const task = await create(api, "Write the changelog");
    await page.goto("/board");
    const screen = await context.newCDPSession(page);
    const start = await middle(card(page, "To do", task.title));
    await screen.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [start] });
    const end = await middle(page.locator("div[data-drop=backlog]"));
    for (const point of [{ x: start.x, y: start.y + 40 }, end]) {
      await screen.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: [point] });
    }
    await expect(page.getByText("Move it to Backlog.")).toBeVisible();
    await screenshot(page, "board-touch");
    await screen.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
    await expect.poll(async () => (await stored(api, task.id)).status).toBe("backlog");
    await page.getByRole("button", { name: "Backlog 1" }).tap();
    await expect(card(page, "Backlog", task.title)).toBeVisible();
  });
});

test("tasks are created, filtered and followed live", async ({ page, api, model, repo }) => {
  model.script = (seen) =>
    seen.asked.includes("currency")
      ? call("ask_user", { question: "Should prices be kept in cents?" })
      : turns(call("edit_file", FIX), say("Fixed."))(seen);
  const { team } = await body(
    api.POST("/api/teams", { body: { name: "Shop", repoPath: repo.path, verifyCommand: VERIFY } }),
  );
  await api.POST("/api/agents", { body: { name: "Ada", role: "leader", teamId: team.id } });
  await page.goto("/board");
  await expect(page.getByText("No tasks yet")).toBeVisible();

  await page.goto("/board?new=task");
  const form = page.getByRole("dialog", { name: "New task" });
  await form.getByLabel("Title").fill("Fix the failing addition test");
  await form.getByLabel("Team").selectOption("Shop");
  await form.getByLabel("Priority").selectOption("Urgent priority");
  await expect(form.getByLabel("Verify command")).toHaveValue(VERIFY);
  await form.getByLabel("Start at once").check();
  await expectAccessible(page);
  await screenshots(page, "board-new");
  await form.getByRole("button", { name: "Create and start" }).click();
  for (const text of ["Verified", "Urgent", "Ada", "$0.0084"])
    await expect(column(page, "Done")).toContainText(text);

  const parent = await create(api, HOSTILE, { priority: 1 });
  const child = await create(api, "Draft the release notes", { parentTaskId: parent.id, priority: 0 });
  await create(api, "Publish the release", { dependsOn: [child.id] });
  await create(api, "Translate the manual", { status: "backlog" });
  await api.POST("/api/missions", { body: { goal: "Add a second currency", teamId: team.id } });
  await expect(column(page, "In progress")).toContainText("Ada asks: Should prices be kept in cents?");
  await api.PATCH("/api/board/{id}", { params: { path: { id: child.id } }, body: { status: "blocked" } });
  await expect(column(page, "To do")).toContainText('"Draft the release notes" (Blocked)');
  await expect(card(page, "Blocked", HOSTILE)).toBeVisible();
  await expect(page.locator("main img")).toHaveCount(0);
  await expectAccessible(page);
  await screenshots(page, "board");

  const shown = page.locator("[data-task]:visible");
  await expect(shown).toHaveCount(5);
  await page.getByLabel("Missions only").click();
  await expect(shown).toHaveCount(4);
  await page.getByLabel("Team", { exact: true }).selectOption("Shop");
  await expect(shown).toHaveCount(2);
  await page.getByLabel("Search tasks").fill("currency");
  await expect(shown).toHaveCount(1);
  await page.reload();
  await expect(shown).toHaveCount(1);
  await page.getByLabel("Search tasks").fill("manual");
  await page.getByRole("button", { name: "Clear filters" }).click();
  await page.getByLabel("Assignee").selectOption("Ada");
  await expect(shown).toHaveCount(2);
  await page.goto("/board?q=manual");
  await expect(card(page, "Backlog", "Translate the manual")).toBeVisible();
});

test("5,000 tasks load by the page, and an event reads one task", async ({ page, api }) => {
  test.slow();
  const first = await create(api, "The oldest");
  for (let batch = 0; batch < 100; batch++) {
    await Promise.all(Array.from({ length: 50 }, (_, index) => create(api, `Task ${batch * 50 + index}`)));
  }
  await page.goto("/board");
  const heading = column(page, "To do").getByRole("heading");
  await expect(heading).toContainText("100+");
  const oldest = card(page, "To do", first.title);
  await expect(async () => {
    await page.locator("[data-column=todo]").evaluate((list) => list.scrollTo(0, list.scrollHeight));
    expect(await oldest.isVisible()).toBe(true);
  }).toPass({ intervals: [50] });
  await expect(heading).toContainText("5,001");
  expect(await page.locator("[data-task]").count()).toBeLessThan(40);

  const reads: string[] = [];
  page.on("request", (request) => request.url().includes("/api/board") && reads.push(request.url()));
  await api.PATCH("/api/board/{id}", { params: { path: { id: first.id } }, body: { status: "blocked" } });
  await expect(card(page, "Blocked", first.title)).toBeVisible();
  expect(reads.map((url) => new URL(url).pathname)).toEqual([`/api/board/${first.id}`]);
});
