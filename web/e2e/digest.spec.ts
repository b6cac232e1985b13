import { body, expect, expectAccessible, say, screenshots, test } from "./rig";

test("a digest is seen once, and what came after it is kept for the next", async ({ page, api, model }) => {
  model.script = (seen) =>
    seen.asked.includes("logo") ? { status: 400, text: "Switched off." } : say("Done.");
  const unseen = async () => {
    const { finished, failed } = await body(api.GET("/api/digest"));
    return [...finished.tasks, ...failed.tasks].map((task) => task.title);
  };
  const end = async (goal: string) => {
    await api.POST("/api/missions", { body: { goal } });
    await expect.poll(unseen).toContain(goal);
  };
  const go = (name: string) =>
    page.getByRole("navigation", { name: "Main" }).getByRole("link", { name }).click();
  const digest = page.getByRole("region", { name: "While you were away" });
  const first = page.getByRole("region", { name: "In the last 24 hours" });
  await end("Name the boat");
  await end("Draw the logo");
  await page.clock.install();
  await page.goto("/inbox");
  await expect(first).toContainText("1 mission finished. 1 mission failed. $0.0042 was spent");
  await expect(first).not.toContainText("since");
  await expect(first.getByRole("listitem")).toHaveText([/Name the boat/]);
  await expect(first).toContainText("in the list below");
  await expect(page.getByRole("region", { name: "Blocked" })).toContainText("Draw the logo");
  await expectAccessible(page);
  await screenshots(page, "digest");

  // The tab is left open, and leaving it marks only what it showed.
  await end("Plan the voyage");
  await page.clock.fastForward(2000);
  await go("Spend");
  await expect.poll(unseen).toEqual(["Plan the voyage"]);
  await go("Inbox");
  await expect(digest.getByRole("listitem")).toHaveText([/Plan the voyage/]);
  await expect(digest).toContainText("since");
  await digest.getByRole("button", { name: "Mark as seen" }).click();
  await expect(digest).toBeHidden();
  await expect.poll(unseen).toEqual([]);

  // After a night in front, the first touch brings the next. Closing the page marks it.
  await end("Stock the galley");
  await page.clock.fastForward("08:00:00");
  await expect(digest).toBeHidden();
  await page.mouse.move(5, 5);
  await expect(digest.getByRole("listitem")).toHaveText([/Stock the galley/]);
  await page.clock.fastForward(2000);
  await page.reload();
  await expect.poll(unseen).toEqual([]);
});
