import { readFileSync } from "node:fs";
import { formatUsdBriefly } from "@/lib/format";
import { body, expect, expectAccessible, HOSTILE, screenshots, test } from "./rig";

const BOT = "simulated-nightly-bot";

test.describe("in the demo", () => {
  test.use({ demoSpeed: 20 });

  test("the digest, spend and search are filled", async ({ page, api }) => {
    const finished = async () => (await body(api.GET("/api/digest"))).finished.count;
    await expect.poll(finished, { timeout: 60_000, intervals: [300] }).toBeGreaterThan(1);
    await page.goto("/");
    await expect(page).toHaveURL("/inbox");
    const digest = page.getByRole("region", { name: "In the last 24 hours" });
    await expect(digest).toContainText(/\d+ missions finished/);
    await screenshots(page, "digest-demo");

    await digest.getByRole("link", { name: "$" }).click();
    const list = (name: string) => page.getByRole("list", { name });
    await expect(list("By team").getByRole("link", { name: "Storefront" })).toBeVisible();
    await expect(list("By model")).toContainText("demo/scripted-large");
    await expect(list("By runtime")).toContainText("simulated-cron");
    await expect(list("Forecast")).toContainText(/Storefront.*of \$50\.00 spent/);
    await screenshots(page, "spend");
    await list("By mission").getByRole("link").first().click();
    await expect(page.getByRole("dialog")).toBeVisible();
    await page.keyboard.press("Escape");
    await list("By model").scrollIntoViewIfNeeded();
    await screenshots(page, "spend-splits");

    await page.getByLabel("Agent", { exact: true }).selectOption(BOT);
    const { total } = await body(api.GET("/api/spend", { params: { query: { agentId: BOT } } }));
    await expect(list("By agent").getByRole("listitem")).toHaveText([
      `${BOT}${total.modelCalls} calls${formatUsdBriefly(total.costUsd)}100%`,
    ]);

    await page.keyboard.press("Control+k");
    await page.getByPlaceholder("Search tasks, agents").fill("staging simulated");
    await expect(page.getByRole("option", { name: "Search all events", selected: true })).toBeVisible();
    await page.keyboard.press("Enter");
    await expect(page).toHaveURL("/activity?q=staging+simulated");
    const found = page.getByRole("log").getByText("the staging shop did not answer");
    await expect(found).toBeVisible();
    // It was nine days ago, and in no team.
    await page.getByLabel("Time").selectOption("7d");
    await expect(page.getByText("No events match")).toBeVisible();
    await page.getByLabel("Time").selectOption("30d");
    await expect(found).toBeVisible();
    const daysAgo = (days: number) => new Date(Date.now() - days * 86_400_000).toLocaleDateString("sv");
    await page.getByLabel("Last day").fill(daysAgo(11));
    await expect(page.getByText("No events match")).toBeVisible();
    await page.getByLabel("Last day").fill(daysAgo(8));
    await expect(found).toBeVisible();
    await screenshots(page, "search");
    await page.getByLabel("Team", { exact: true }).selectOption("Storefront");
    await expect(page).toHaveURL(/since=30d&until=[\d-]+&team=/);
    await expect(page.getByText("No events match")).toBeVisible();
  });
});

test.describe("east of Greenwich", () => {
  test.use({ timezoneId: "Asia/Tokyo" });

  test("spend is live, falls on the browser's days, and downloads", async ({ page, api }) => {
    const report = (...charges: Record<string, unknown>[]) => {
      const ts = Date.parse("2026-03-09T20:00:00Z");
      const events = charges.map((data) => ({ kind: "cost" as const, agentId: "bot", ts, data }));
      return api.POST("/api/obs/ingest", { body: { events } });
    };
    await page.goto("/spend?days=7&until=2026-03-12");
    await expect(page.getByText("Nothing was spent in these days")).toBeVisible();
    await report(
      { costUsd: 1.5, model: HOSTILE, inputTokens: 250, cacheReadTokens: 750 },
      { model: "no-price", outputTokens: 4000 },
    );
    const totals = page.getByRole("region", { name: "Totals" });
    for (const text of ["Total$1.50 + unpriced", "Cache hit rate75%", "Unpriced4K tokens", "Observed$1.50"]) {
      await expect(totals).toContainText(text);
    }
    await expect(page.getByRole("list", { name: "By model" })).toContainText(HOSTILE);
    await expect(page.getByRole("img", { name: "The highest day is Mar 10, at $1.50" })).toBeVisible();
    await expectAccessible(page);
    await page.getByRole("button", { name: "Show as a table" }).click();
    await expect(page.getByRole("row", { name: "2026-03-10" })).toContainText("$1.50");

    const saving = page.waitForEvent("download");
    await page.getByRole("button", { name: "Download CSV" }).click();
    expect(readFileSync(await (await saving).path(), "utf8")).toMatch(/^2026-03-10,.*no-price/m);

    await page.getByLabel("Range").selectOption("1");
    await expect(page).toHaveURL("/spend?days=1&until=2026-03-12");
    await expect(page.getByText("Nothing was spent in these days")).toBeVisible();
    await page.getByLabel("Last day").pressSequentially("03102026");
    await expect(page).toHaveURL("/spend?days=1&until=2026-03-10");
    await expect(totals).toContainText("Total$1.50");
    await page.goto("/spend?until=2026-02-31");
    await expect(page.getByRole("alert")).toContainText("is not a date");
  });
});
