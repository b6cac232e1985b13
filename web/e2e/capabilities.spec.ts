import {
  body,
  call,
  expect,
  expectAccessible,
  HOSTILE,
  pinned,
  say,
  screenshot,
  screenshots,
  test,
  turns,
} from "./rig";

const SECRET = "heron-of-no-known-shape";

test("a pasted connector is granted, held for approval, mended and removed", async ({ page, api, model }) => {
  model.script = turns(
    call("everything__get_sum", { a: 19, b: 23 }),
    call("everything__toggle_simulated_logging", {}),
    say("Done."),
  );
  await page.goto("/capabilities");
  await page.getByRole("link", { name: "Go to connectors" }).click();
  await page.getByRole("button", { name: "Add connector" }).click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Block").fill(`{"mcpServers": {"everything": {"args": []}}}`);
  await dialog.getByRole("button", { name: "Add", exact: true }).click();
  await expect(dialog.getByRole("alert")).toContainText("everything: It needs either");
  const server = { command: process.execPath, args: [pinned("mcp-server-everything")], autoApprove: [] };
  await dialog.getByLabel("Block").fill(JSON.stringify({ mcpServers: { everything: server } }, null, 2));
  await dialog.getByRole("button", { name: "Add", exact: true }).click();
  await expect(page.getByText("Added everything. Left out: everything.autoApprove.")).toBeVisible();
  const everything = page.getByRole("group", { name: "everything" });
  await expect(everything.getByText("Ready")).toBeVisible();

  await page.getByRole("button", { name: "Add connector" }).click();
  await dialog.getByLabel("Add it from").selectOption("A command");
  await dialog.getByLabel("Name", { exact: true }).fill("broken");
  await dialog.getByLabel("Program").fill("sh");
  await dialog.getByLabel("Arguments").fill(`-c\necho "$API_KEY" >&2; exit 3\n${HOSTILE}`);
  await dialog.getByRole("button", { name: "Add a variable" }).click();
  await dialog.getByLabel("Name of the variable").fill("API_KEY");
  await dialog.getByLabel("Value of API_KEY").fill(SECRET);
  await dialog.getByRole("button", { name: "Add", exact: true }).click();
  const broken = page.getByRole("group", { name: "broken" });
  await expect(broken).toContainText("It ended (exit code 3): [redacted]");
  await expect(broken).toContainText(HOSTILE);

  await everything.getByRole("button", { name: "Grant everything" }).click();
  await dialog.getByLabel("Who gets it").selectOption({ label: "Starter" });
  await dialog.getByLabel("All its tools").uncheck();
  await dialog.getByLabel("get-sum").check();
  await dialog.getByLabel("toggle-simulated-logging").check();
  await screenshots(page, "connector-grant");
  await dialog.getByRole("button", { name: "Grant" }).click();
  await expect(everything.getByRole("list", { name: "Who has everything" })).toContainText(
    "2 tools, writes ask",
  );
  await expectAccessible(page);
  await screenshots(page, "connectors");

  await page.getByRole("tab", { name: "Who has what" }).click();
  await expect(page.getByRole("row", { name: /Builder/ })).toContainText(
    "2 tools, writes ask · through its team",
  );
  await screenshots(page, "capabilities");
  const { agent } = await body(api.GET("/api/agents/{id}", { params: { path: { id: "Builder" } } }));
  await page.goto(`/canvas?agent=${agent.id}`);
  await expect(page.getByRole("complementary", { name: "Builder" })).toContainText(/Connectors\s*everything/);
  await screenshot(page, "canvas-granted");

  await api.POST("/api/missions", { body: { goal: "Add up", teamId: "Starter" } });
  await page.goto("/inbox");
  await expect(page.getByText("is a connector's tool, and its grant asks first.")).toBeVisible();
  await page.getByRole("button", { name: "Allow once" }).click();
  await page.goto("/activity?kind=grant,connector");
  await expect(page.getByText("Allowed everything toggle-simulated-logging")).toBeVisible();
  await expect(page.getByText("Held everything toggle-simulated-logging")).toBeVisible();
  await expect(page.getByText("broken is down")).toBeVisible();

  await page.goto("/capabilities?section=connectors&edit=broken");
  await expect(dialog.getByLabel("Value of API_KEY")).toHaveValue("");
  await dialog.getByLabel("Value of API_KEY").fill("short");
  await expectAccessible(page);
  await screenshots(page, "connector-edit");
  await dialog.getByRole("button", { name: "Save and restart" }).click();
  await expect(broken).toContainText("It ended (exit code 3): short");
  await everything.getByRole("button", { name: "Revoke from Starter" }).click();
  await expect(everything.getByText("Nobody has it yet.")).toBeVisible();
  await broken.getByRole("button", { name: "Manage broken" }).click();
  await page.getByRole("menuitem", { name: "Remove" }).click();
  await dialog.getByRole("button", { name: "Remove" }).click();
  await expect(broken).toBeHidden();
});
