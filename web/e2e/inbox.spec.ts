import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import {
  body,
  call,
  expect,
  expectAccessible,
  FIX,
  gate,
  HOSTILE,
  say,
  screenshots,
  test,
  turns,
  VERIFY,
} from "./rig";

const group = (page: Page, name: string) => page.getByRole("region", { name });
const press = (page: Page, name: string, action: string) =>
  group(page, name).getByRole("button", { name: action, exact: true }).click();

test("each kind of item is dealt with where it stands", async ({ page, api, model }) => {
  const slow = gate();
  let isDown = true;
  model.script = (seen) => {
    if (seen.asked.includes("database")) {
      return turns(
        call("ask_user", { question: `**SQLite** or PostgreSQL? ${HOSTILE}` }),
        say("Chosen."),
      )(seen);
    }
    if (seen.asked.includes("logo") && isDown) return { status: 400, text: "The model is switched off." };
    if (seen.asked.includes("index")) {
      return turns({ ...call("list_files", {}), hold: slow.opened }, say("Indexed."))(seen);
    }
    return say("Done.");
  };
  await page.goto("/inbox");
  await expect(page.getByText("Nothing needs you")).toBeVisible();
  await screenshots(page, "inbox-empty");

  const start = (goal: string, budgetUsd?: number) =>
    body(api.POST("/api/missions", { body: { goal, budgetUsd } }));
  await start("Choose a database");
  await start("Summarise the logs", 0.001);
  await start("Draw a logo");
  const { run } = await start("Rebuild the index");
  await expect.poll(() => model.seen.some((seen) => seen.asked.includes("index"))).toBe(true);
  await api.POST("/api/runs/{id}/pause", { params: { path: { id: run.id } } });
  slow.open();
  const { task } = await body(api.POST("/api/board", { body: { title: HOSTILE } }));
  for (const status of ["in_progress", "in_review"] as const) {
    await api.PATCH("/api/board/{id}", { params: { path: { id: task.id } }, body: { status } });
  }
  await expect(page.getByRole("article")).toHaveCount(5);
  await expect(group(page, "Questions").locator("strong")).toHaveText("SQLite");
  await expect(page.locator("img[src*=hostile]")).toHaveCount(0);
  await expectAccessible(page);
  await screenshots(page, "inbox");

  await page.setViewportSize({ width: 390, height: 844 });
  const links = page.getByRole("navigation", { name: "Sections" }).getByRole("link");
  await expect(links).toContainText([
    "Questions 1",
    "Out of budget 1",
    "Blocked 1",
    "Paused 1",
    "To review 1",
  ]);
  await expect(group(page, "To review")).not.toBeInViewport();
  await links.filter({ hasText: "To review" }).click();
  await expect(group(page, "To review")).toBeInViewport();
  await expect(group(page, "To review")).toBeFocused();
  await group(page, "Questions").getByRole("textbox").fill("SQLite, please");
  await press(page, "Questions", "Send");
  await expect.poll(() => model.seen.some((seen) => seen.last.includes("SQLite, please"))).toBe(true);
  await page.getByLabel("New cap in dollars").fill("5");
  await press(page, "Out of budget", "Raise cap");
  await expect(group(page, "Blocked")).toContainText("The model is switched off.");
  isDown = false;
  await press(page, "Blocked", "Retry");
  await press(page, "Paused", "Resume");
  await press(page, "To review", "Accept");
  await page.getByRole("button", { name: "Mark done" }).click();
  // The retry has taken the task out of the Inbox, which leaves the alert of its failed run.
  const failedRun = group(page, "Alerts").getByRole("listitem").filter({ hasText: "Run failed" });
  await failedRun.getByRole("button", { name: "Acknowledge" }).click();

  await expect(page.getByText("Nothing needs you")).toBeVisible();
  const statuses = async () => (await body(api.GET("/api/board"))).tasks.map(({ status }) => status);
  await expect.poll(statuses).toEqual(Array(5).fill("done"));
  expect((await body(api.GET("/api/governance/budgets"))).budgets).toMatchObject([
    { limitUsd: 5, mode: "cap" },
  ]);
});

test("finished work is read, and merged or dismissed", async ({ page, api, model, repo }) => {
  model.script = turns(call("edit_file", FIX), say("It adds now."));
  for (const goal of ["Fix addition", "Fix it again"]) {
    await api.POST("/api/missions", { body: { goal, repoPath: repo.path, verifyCommand: VERIFY } });
  }
  await page.goto("/inbox");
  const item = (title: string) => page.getByRole("article").filter({ hasText: title });
  await item("Fix addition").getByRole("button", { name: "Read the report and the diff" }).click();
  await page.reload();
  await expect(item("Fix addition")).toContainText(FIX.new_string.trim());
  await expect(item("Fix addition")).toContainText("It adds now.");
  await expectAccessible(page);
  await screenshots(page, "inbox-merge");
  const merges: string[] = [];
  page.on("request", (request) => request.url().includes("/merge?") && merges.push(request.url()));
  // The second half of a double click on the card that stood here before.
  await item("Fix it again").getByRole("button", { name: "Merge" }).hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await item("Fix it again").getByRole("button", { name: "Dismiss" }).click();

  writeFileSync(join(repo.path, FIX.path), "# Not committed yet\n");
  await item("Fix addition").getByRole("button", { name: "Merge" }).click();
  await expect(item("Fix addition").getByRole("alert")).toContainText(`uncommitted work in ${FIX.path}`);
  // Dismiss cancels a queued merge, so only the requests show that the double click asked for none.
  expect(merges).toHaveLength(1);
  const news = group(page, "Notifications");
  await expect(news).toContainText(/"Fix addition" was not merged into main.*uncommitted work/);
  await screenshots(page, "inbox-refused");
  repo.git("checkout", "--", FIX.path);
  await item("Fix addition").getByRole("button", { name: "Merge into main" }).click();
  await expect(news).toContainText('Merged "Fix addition" into main.');
  await expect(news).not.toContainText("was not merged");
  await expect(page.getByText("Nothing needs you")).toBeVisible();
  await expect(page.getByText("in the list below")).toBeHidden();
  await screenshots(page, "inbox-merged");
  await expect.poll(() => repo.git("show", "main:add.sh")).toContain(FIX.new_string);
  expect(repo.git("branch", "--no-merged")).toContain("tugline/fix-it-again");
});
