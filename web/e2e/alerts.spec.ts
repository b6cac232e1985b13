import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { call, expect, expectAccessible, HOSTILE, say, screenshots, test, tool, turns } from "./rig";

test("alerts are set up, shown, delivered and acknowledged", async ({ page, api, model, context }) => {
  const taken: string[] = [];
  const hook = createServer(async (request, response) => response.end(`${taken.push(await text(request))}`));
  await once(hook.listen(0, "127.0.0.1").unref(), "listening");
  await context.grantPermissions(["notifications"]);
  // Headless Chromium has no desktop to show them on, so the page keeps what it was asked to show.
  await context.addInitScript(async () => {
    const shown: Notification[] = [];
    const construct = (Real: typeof Notification, given: [string]) => {
      shown.push(new Real(...given));
      return shown.at(-1) as Notification;
    };
    Object.assign(window, { shown, Notification: new Proxy(Notification, { construct }) });
    // The headless shell says "denied" here, whatever it has granted.
    const { state } = await navigator.permissions.query({ name: "notifications" });
    Object.defineProperty(Notification, "permission", { value: state });
  });
  await page.goto("/alerts");
  await page.getByRole("button", { name: "Choose where alerts go" }).click();
  await page.getByRole("button", { name: "Turn on" }).click();
  await page.getByRole("button", { name: "New webhook" }).click();
  await page.getByLabel("Name").fill("On call");
  await page.getByLabel("URL").fill(`http://127.0.0.1:${(hook.address() as AddressInfo).port}/very-secret`);
  await page.getByLabel("Format").selectOption("slack");
  await page.getByRole("button", { name: "Save webhook" }).click();
  await page.getByRole("button", { name: "Send a test" }).click();
  await expect.poll(() => taken.join()).toContain("alerts will arrive here");
  await expect(page.locator("main")).not.toContainText("very-secret");

  await page.getByRole("tab", { name: "Rules" }).click();
  await page.getByRole("button", { name: "New rule" }).click();
  await page.getByLabel("Name").fill("Noted");
  await page.getByLabel("Event", { exact: true }).selectOption("note");
  await page.getByLabel("Conditions").fill("text has img");
  await page.getByRole("button", { name: "Save rule" }).click();
  await expect(page.getByRole("alert")).toContainText("cannot be read");
  await page.getByLabel("Conditions").fill("text contains img");
  await page.getByRole("button", { name: "Save rule" }).click();
  await page.getByRole("button", { name: "Turn off Run failed" }).click();
  await expect(page.getByRole("button", { name: "Turn on Run failed" })).toBeVisible();

  const note = { kind: "note", agentId: "Marlow", data: { text: HOSTILE } } as const;
  await api.POST("/api/obs/ingest", { body: { events: [note, note] } });
  model.script = () => ({ status: 400, text: "The model is switched off." });
  await api.POST("/api/missions", { body: { goal: "Draw a logo" } });
  await page.getByRole("link", { name: "Alerts: 1 critical, 1 warning" }).click();
  const rows = page.getByRole("list", { name: "Alerts" }).getByRole("listitem");
  await expect(rows).toContainText([/Task failed.*Draw a logo.*switched off/, HOSTILE]);
  await expect(rows.last()).toContainText("2 times");
  await expect(page.locator("img[src*=hostile]")).toHaveCount(0);
  await expect.poll(() => taken.join()).toContain("&lt;script&gt;");
  await expectAccessible(page);
  await screenshots(page, "alerts");

  const shown = await page.evaluate(() => {
    const noted = (window as unknown as { shown: Notification[] }).shown.find(
      ({ title }) => title === "Noted",
    );
    noted?.dispatchEvent(new Event("click"));
    return noted?.body;
  });
  expect(shown).toMatch(/^Marlow\n‹img src=[^<>]*$/);
  await expect(page).toHaveURL("/agents/Marlow");

  // The failed task is an item of the Inbox, so only the other alert is listed there.
  await page.getByRole("link", { name: "Inbox" }).click();
  await expect(rows).toContainText(["Noted"]);
  await expect(rows).toHaveCount(1);
  await rows.getByRole("button", { name: "Acknowledge" }).click();
  await page.getByRole("link", { name: "Alerts: 1 critical", exact: true }).click();
  await rows.getByRole("link", { name: "Task failed" }).click();
  await expect(page.getByRole("dialog")).toContainText("Draw a logo");
  await page.goBack();
  await page.getByRole("button", { name: "Acknowledge all" }).click();
  await expect(page.getByText("No open alerts")).toBeVisible();
  await page.getByRole("tab", { name: "History" }).click();
  await expect(rows).toContainText(["Acknowledged", "Acknowledged"]);
});

test("the metrics plugin is added, counts a run, and is removed", async ({ page, api, model, server }) => {
  await page.goto("/settings?tab=plugins");
  await page.getByRole("button", { name: "Add plugin" }).click();
  await page.getByLabel("Folder").fill("metrics");
  await page.getByRole("button", { name: "Add and start" }).click();
  await expect(page.getByRole("alert")).toContainText('"python3" was not found');
  await page.keyboard.press("Escape");
  symlinkSync(tool("python3", "/usr/bin"), join(dirname(server.home), "bin/python3"));
  await page.getByRole("button", { name: "Add the metrics plugin" }).click();

  const card = page.getByRole("group", { name: "metrics" });
  await expect(card).toContainText("Running");
  await card.getByRole("button", { name: "Disable" }).click();
  await expect(card).toContainText("Disabled");
  model.script = turns(call("list_files", {}), call("read_file", { path: "missing.md" }), say("Done."));
  await api.POST("/api/missions", { body: { goal: "Survey the folder", expectsChanges: false } });
  await card.getByRole("button", { name: "Enable" }).click();
  await expect(card).toContainText(/Runs1.*Tool calls2Tool errors1/);
  await expectAccessible(page);
  await screenshots(page, "plugins");
  await card.getByRole("button", { name: "Remove" }).click();
  await page.getByRole("button", { name: "Remove plugin" }).click();
  await expect(page.getByText("No plugins")).toBeVisible();
});
