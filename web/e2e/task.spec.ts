import type { Page } from "@playwright/test";
import {
  body,
  call,
  expect,
  expectAccessible,
  FIX,
  gate,
  HOSTILE,
  MODELS,
  say,
  screenshots,
  test,
  turns,
  VERIFY,
} from "./rig";

const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const tab = (page: Page, name: string) => page.getByRole("tab", { name });

test("a running agent is steered, paused and resumed, and its work is merged", async ({
  page,
  api,
  model,
  repo,
}) => {
  const first = gate();
  model.script = turns(
    { text: "Reading the code.", calls: [["read_file", { path: FIX.path }]], hold: first.opened },
    call("edit_file", FIX),
    say(`\`add\` subtracted. It **adds** now. ${HOSTILE}`),
  );
  const { task, run } = await body(
    api.POST("/api/missions", { body: { goal: "Fix addition", repoPath: repo.path, verifyCommand: VERIFY } }),
  );
  await page.goto(`/activity?task=${task.id}`);
  await expect.poll(() => model.seen.length).toBe(1);
  const box = page.getByLabel(`Steer ${run.agentName}`);
  await box.fill("Leave the tests alone");
  await box.press("Enter");
  await expect(box).toHaveValue("");
  await button(page, "Pause").click();
  await expect(page.getByText("The run pauses before")).toBeVisible();
  first.open();
  await expect(page.getByText("It is paused.")).toBeVisible();
  await screenshots(page, "task-paused");
  await page.getByRole("tabpanel").getByRole("button", { name: "Resume" }).click();

  await expect(page.getByRole("heading", { name: `${run.agentName}'s report` })).toBeVisible();
  expect(JSON.stringify(model.seen[1]?.request.messages)).toContain("Leave the tests alone");
  const passingOutput = page.getByRole("dialog").getByText("ok: add 2 3 gave 5");
  await expect(passingOutput).toBeAttached();
  await expect(passingOutput).toBeHidden();
  await page.getByText("The verify command's output").click();
  await expect(passingOutput).toBeVisible();
  await expect(page.getByRole("dialog").locator("strong")).toHaveText("adds");
  await expect(page.locator("img[src*=hostile]")).toHaveCount(0);
  await expectAccessible(page);
  await screenshots(page, "task");

  await tab(page, "Activity").click();
  await expect(page.getByRole("dialog").getByRole("log")).toContainText("Done");
  await tab(page, "Changes").click();
  await page.reload();
  await expect(page.getByText("1 file changed", { exact: false }).first()).toBeVisible();
  await expect(page.getByRole("tabpanel")).toContainText(FIX.new_string.trim());
  await screenshots(page, "task-changes");
  expect(repo.git("show", "HEAD:add.sh")).toContain(FIX.old_string);
  await button(page, "Merge").click();
  await expect(page.getByText("is merged.")).toBeVisible();
  expect(repo.git("show", "HEAD:add.sh")).toContain(FIX.new_string);
});

test("a blocked task is retried with another agent and model", async ({ page, api, model, repo }) => {
  model.script = (seen) =>
    seen.request.model === MODELS[1]
      ? turns(call("edit_file", FIX), say("Fixed."))(seen)
      : turns(
          call("write_file", { path: "notes.txt", content: "Looks fine." }),
          say("I see no fault."),
        )(seen);
  await api.POST("/api/agents", { body: { name: "Grace" } });
  const { task } = await body(
    api.POST("/api/missions", { body: { goal: "Fix addition", repoPath: repo.path, verifyCommand: VERIFY } }),
  );
  await page.goto(`/board?task=${task.id}`);
  await expect(button(page, "Retry")).toBeVisible({ timeout: 60_000 });
  await expect(page.getByText("FAIL: add 2 3 gave -1")).toBeVisible();
  await expect(page.getByRole("dialog")).not.toContainText("tugline diff");
  await expectAccessible(page);
  await screenshots(page, "task-blocked");

  await button(page, "Retry with…").click();
  await page.getByLabel("Agent", { exact: true }).selectOption("Grace");
  await page.getByLabel("Model", { exact: true }).click();
  await page.getByRole("option", { name: MODELS[1] }).first().click();
  await button(page, "Start").click();
  await expect(page.getByRole("heading", { name: "Grace's report" })).toBeVisible();
  await expect(button(page, "Status: Done")).toBeVisible();

  await tab(page, "Runs").click();
  const runs = page.getByRole("list", { name: "Runs" }).getByRole("listitem");
  await expect(runs).toHaveText([/Grace.*Succeeded.*\$0\.0084.*haiku/, /Failed.*native.*back to the agent/]);
  await screenshots(page, "task-runs");

  await runs.last().getByRole("link", { name: "Open run" }).click();
  await page.reload();
  const about = page.getByRole("region", { name: "About this run" });
  await expect(about).toContainText("back to the agent");
  await expect(about.getByRole("link", { name: "Fix addition" })).toBeVisible();
  await expect(page.getByRole("log")).toContainText("I see no fault.");
  await expectAccessible(page);
  await screenshots(page, "run-failed");
});

test("a task is edited, split, ordered and discussed", async ({ page, api }) => {
  const { task } = await body(api.POST("/api/board", { body: { title: "Release", status: "backlog" } }));
  await api.POST("/api/board", { body: { title: "Announce it", dependsOn: [task.id] } });
  await api.POST("/api/board", { body: { title: "Get a licence" } });
  await page.goto(`/board?task=${task.id}`);

  await button(page, "Edit").click();
  await page.getByLabel("Title", { exact: true }).fill(HOSTILE);
  await page.getByLabel("Description").fill("Ship **version 2**.");
  await button(page, "Save").click();
  const drawer = page.getByRole("dialog", { name: HOSTILE });
  await expect(drawer.locator("strong")).toHaveText("version 2");
  await drawer.getByLabel("Priority").selectOption("High priority");
  await button(page, "Move to To do").click();
  await expect(button(page, "Assign and start…")).toBeVisible();

  await page.getByLabel("New subtask").fill("Tag the commit");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("list", { name: "Subtasks" })).toContainText("Tag the commit");

  await button(page, "Add dependency").click();
  const picker = page.getByRole("dialog", { name: "Wait for another task" });
  await picker.getByRole("button", { name: "Announce it" }).click();
  await expect(picker.getByRole("alert")).toContainText("That would make a cycle");
  await expectAccessible(page);
  await screenshots(page, "task-cycle");
  await picker.getByRole("searchbox").fill("licence");
  await expect(picker.getByRole("button", { name: "Announce it" })).toBeHidden();
  await picker.getByRole("button", { name: "Get a licence" }).click();
  await expect(drawer).toContainText('It depends on "Get a licence"');
  await screenshots(page, "task-waiting");
  await button(page, "Drop this dependency").click();
  await expect(drawer).toContainText("No other task.");

  await tab(page, "Comments").click();
  await page.getByLabel("Add a comment").fill(`Wait for *Friday*. ${HOSTILE}`);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("list", { name: "Comments" }).locator("em")).toHaveText("Friday");
  await expect(page.locator("img[src*=hostile]")).toHaveCount(0);
  await screenshots(page, "task-comments");

  await button(page, "Status: To do").click();
  await expect(page.getByRole("menuitem")).toHaveText(["Backlog", "In progress", "Blocked", "Cancelled"]);
  await page.getByRole("menuitem", { name: "Cancelled" }).click();
  await expect(button(page, "Status: Cancelled")).toBeVisible();
  const saved = await body(api.GET("/api/board/{id}", { params: { path: { id: task.id } } }));
  expect(saved.task).toMatchObject({ title: HOSTILE, priority: 1, status: "cancelled" });
});

test("a run's page answers, steers and stops it", async ({ page, api, model }) => {
  model.script = turns(call("ask_user", { question: "Which **port**?" }), {
    text: "Setting it up now.",
    hold: gate().opened,
  });
  const { run } = await body(api.POST("/api/missions", { body: { goal: "Set up the server" } }));
  await page.goto(`/runs/${run.id}`);
  await page.getByLabel(`Answer ${run.agentName}`).fill("8080");
  await expectAccessible(page);
  await screenshots(page, "run");
  await page.getByLabel(`Answer ${run.agentName}`).press("Enter");
  await expect.poll(() => model.seen[1]?.last).toContain("8080");
  await expect(page.getByLabel(`Steer ${run.agentName}`)).toHaveValue("");
  await page.keyboard.type("Use TLS");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("log")).toContainText("Use TLS");
  await button(page, "Stop").click();
  await expect(page.locator("main header")).toContainText("Stopped");
  await expect(page.getByLabel(`Steer ${run.agentName}`)).toBeHidden();

  await page.goto("/runs/nothing?task=nothing");
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("nothing");
});

test("the drawer releases a claim, starts an agent, raises its cap and answers it", async ({
  page,
  api,
  model,
}) => {
  model.script = turns(call("ask_user", { question: "Which **port**?" }), say("It listens."));
  const { agent } = await body(api.POST("/api/agents", { body: { name: "Grace" } }));
  const { task } = await body(api.POST("/api/board", { body: { title: "Set up the server" } }));
  await api.POST("/api/board/{id}/claim", {
    params: { path: { id: task.id } },
    body: { assigneeAgentId: agent.id },
  });
  await api.POST("/api/governance/budgets", {
    body: { scope: "agent", scopeId: agent.id, limitUsdCents: 0.1, mode: "cap" },
  });
  await page.goto(`/board?task=${task.id}`);
  await button(page, "Release to To do").click();
  await button(page, "Assign and start…").click();
  await page.getByLabel("Agent", { exact: true }).selectOption("Grace");
  await button(page, "Start").click();
  await button(page, "Raise cap").click();
  const answer = page.getByRole("textbox", { name: "Answer Grace" });
  await answer.fill("8080");
  await screenshots(page, "task-question");
  await answer.press("Enter");
  await expect(button(page, "Status: Done, unverified")).toBeVisible();
  expect(model.seen[1]?.last).toContain("8080");
});

test("a mission's drawer answers what its subtasks need", async ({ page, api, model }) => {
  const grace = turns(
    call("shell", { command: "echo ready" }),
    call("ask_user", { question: "Which port?" }),
    say("It listens."),
  );
  const lead = turns(call("delegate", { assignee: "Builder", task: "Open the port" }), say("It is up."));
  // Grace's task is two levels down.
  const middle = turns(call("delegate", { assignee: "Grace", task: "Pick a number" }), say("It is open."));
  model.script = (seen) => {
    if (seen.asked.includes("Pick a number")) return grace(seen);
    return (seen.asked.includes("Open the port") ? middle : lead)(seen);
  };
  const teamId = (await body(api.GET("/api/teams"))).teams[0]?.id;
  const scopeId = (await body(api.POST("/api/agents", { body: { name: "Grace", teamId } }))).agent.id;
  await api.POST("/api/governance/rules", { body: { rule: { effect: "ask", tool: "shell" } } });
  await api.POST("/api/governance/budgets", {
    body: { scope: "agent", scopeId, limitUsdCents: 0.1, mode: "cap" },
  });
  const { task } = await body(api.POST("/api/missions", { body: { goal: "Set up the server", teamId } }));
  await page.goto(`/board?task=${task.id}`);
  const drawer = page.getByRole("dialog", { name: "Set up the server" });
  const needs = drawer.getByRole("group", { name: "Subtasks that need you" });
  await expect(needs).toContainText("Out of budget");
  await drawer.getByLabel("New cap in dollars").fill("5");
  await screenshots(page, "task-subtask-budget");
  await drawer.getByRole("button", { name: "Raise cap" }).click();

  await expect(drawer.getByRole("article", { name: "Approval for Grace" })).toContainText("echo ready");
  await expectAccessible(page);
  await screenshots(page, "task-subtask-approval");
  await drawer.getByRole("button", { name: "Allow once" }).click();

  await expect(needs).toContainText("Which port?");
  await drawer.getByRole("textbox", { name: "Answer Grace" }).fill("8080");
  await page.keyboard.press("Enter");
  await expect(button(page, "Status: Done, unverified")).toBeVisible();
  await expect(needs).toBeHidden();
  expect(model.seen.some(({ last }) => last.includes("8080"))).toBe(true);
});
