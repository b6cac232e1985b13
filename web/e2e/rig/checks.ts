// Checks that any page can be put through.

import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect, type Page } from "@playwright/test";
import type Axe from "axe-core";

declare const axe: typeof Axe;

const AXE = readFileSync(new URL(import.meta.resolve("axe-core/axe.min.js")), "utf8");
const TAKES_SCREENSHOTS = Boolean(process.env.SCREENSHOTS);

/** Text that would run a script or fetch an image if it were ever taken for HTML. */
export const HOSTILE = `<img src="/hostile.png" onerror="document.title='ran'"><script>document.title='ran'</script>`;

/** Runs in the page, since carrying axe's whole report out of it costs more than the scan. */
async function graveViolations(runOnly?: string[]) {
  const { violations } = await axe.run({ runOnly, resultTypes: ["violations"] });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}\n${node.failureSummary}`));
}

/** In light and in dark, since contrast differs. */
export async function expectAccessible(page: Page) {
  if (await page.evaluate(() => typeof axe === "undefined")) await page.evaluate(AXE);
  await page.emulateMedia({ colorScheme: "dark" });
  // Only colours differ between the two.
  expect(await page.evaluate(graveViolations, ["color-contrast", "link-in-text-block"]), "axe, dark").toEqual(
    [],
  );
  await page.emulateMedia({ colorScheme: "light" });
  expect(await page.evaluate(graveViolations, undefined), "axe, light").toEqual([]);
}

/** With `SCREENSHOTS=1`, writes `screenshots/NAME.png`. */
export async function screenshot(page: Page, name: string) {
  if (!TAKES_SCREENSHOTS) return;
  await page.screenshot({ path: resolve(import.meta.dirname, `../../screenshots/${name}.png`) });
}

/** Fails if the page is wider than a phone. With `SCREENSHOTS=1`, writes `screenshots/NAME-{light,dark,phone}.png`. */
export async function screenshots(page: Page, name: string) {
  const shoot = async (look: string) => {
    // Lists measure their rows in the frames after a change of size.
    await page.evaluate(async () => {
      for (let frame = 0; frame < 5; frame++) await new Promise(requestAnimationFrame);
    });
    await screenshot(page, `${name}-${look}`);
  };
  const size = page.viewportSize();
  for (const colorScheme of TAKES_SCREENSHOTS ? (["dark", "light"] as const) : []) {
    await page.emulateMedia({ colorScheme });
    await shoot(colorScheme);
  }
  await page.setViewportSize({ width: 390, height: 844 });
  await shoot("phone");
  const overflow = await page.locator("main").evaluate((main) => main.scrollWidth - main.clientWidth);
  expect(overflow, "pixels cut off at phone width").toBe(0);
  if (size) await page.setViewportSize(size);
}
