import type { Page } from "@playwright/test";
import {
  body,
  call,
  expect,
  expectAccessible,
  FIX,
  gate,
  HOSTILE,
  type Server,
  say,
  screenshots,
  test,
  VERIFY,
} from "./rig";

const log = (page: Page) => page.getByRole("log", { name: "Messages" });
const box = (page: Page) => page.getByRole("textbox", { name: /^Message / });
const speech = (page: Page, text: string) => log(page).getByRole("article").filter({ hasText: text });

async function send(page: Page, text: string) {
  await box(page).fill(text);
  await box(page).press("Enter");
  await expect(box(page)).toHaveValue("");
}

/** Lead, Builder and Bugsy, whose instructions tell their requests apart. */
async function openTeam(page: Page, server: Server, repoPath?: string) {
  const api = server.client();
  const settings = { name: "Shop", template: "starter", repoPath, verifyCommand: repoPath && VERIFY };
  const { team } = await body(api.POST("/api/teams", { body: settings }));
  await api.POST("/api/agents", { body: { name: "Bugsy", teamId: team.id, instructions: "You hunt bugs." } });
  await page.goto(`/teams/${team.id}`);
  await expect(page.getByText("Talk to Shop")).toBeVisible();
  return team;
}

/** Makes a PNG in the page, and pastes it or drops it. */
function bring(page: Page, how: "paste" | "drop", name: string) {
  return box(page).evaluate(
    async (target, { how, name }) => {
      const canvas = new OffscreenCanvas(240, 160);
      canvas.getContext("2d")?.fillRect(40, 40, 160, 80);
      const data = new DataTransfer();
      data.items.add(new File([await canvas.convertToBlob()], name, { type: "image/png" }));
      const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
      target.dispatchEvent(how === "paste" ? new ClipboardEvent(how, init) : new DragEvent(how, init));
    },
    { how, name },
  );
}

test("a request is delegated, and ends as a verified task", async ({ page, server, model, repo }) => {
  const building = gate();
  model.script = ({ asked, turn }) => {
    if (asked.includes("Correct the operator"))
      return turn === 0 ? { ...call("edit_file", FIX), hold: building.opened } : say("Changed `-` to `+`.");
    if (asked.includes("Repair add"))
      return turn === 0
        ? call("delegate", { assignee: "Bugsy", task: "Correct the operator" })
        : say("It adds now.");
    const delegation = call("delegate", { assignee: "Builder", task: "Repair add()" });
    return turn === 0
      ? { ...delegation, text: "Builder will take this." }
      : say("The test **passes** again.");
  };
  await openTeam(page, server, repo.path);
  await screenshots(page, "team-empty");
  await send(page, "The addition test fails. Please get it fixed.");

  const card = log(page).getByRole("group", { name: "Task: Repair add()" });
  await expect(card).toContainText("Waiting for subtasks");
  await expect(card).toContainText(/Correct the operator.*Bugsy.*Working/);
  await expect(log(page).getByText("Lead waits for the delegated work")).toBeVisible();
  // At this width the chat moves into a tab, and must take what it has heard along.
  await page.setViewportSize({ width: 390, height: 844 });
  await expect(page.getByRole("tabpanel", { name: "Chat" })).toContainText(
    /Please get it fixed.*Correct the operator/,
  );
  await page.setViewportSize({ width: 1360, height: 850 });
  await expect(card).toBeVisible();
  await screenshots(page, "team-working");
  building.open();

  await expect(speech(page, "The test passes again.")).toContainText("$0.0084");
  await page.reload();
  await expect(card).toContainText("Done, verified");
  await expect(log(page).locator("[data-entry]")).toHaveText([
    /Please get it fixed/,
    /Builder will take this/,
    /Repair add/,
    /passes again/,
  ]);
  await expect(page.getByRole("tabpanel", { name: "Tasks" })).toContainText(/It adds now.*Changed - to \+/);
  await expectAccessible(page);
  await screenshots(page, "team");

  await card.getByRole("button", { name: "Merge" }).click();
  await expect(card).toContainText("Merged");
  expect(repo.git("show", "HEAD:add.sh")).toContain(FIX.new_string.trim());
  await page.getByRole("tab", { name: "Activity" }).click();
  await expect(page.getByRole("tabpanel", { name: "Activity" })).toContainText("Merged into");
  await screenshots(page, "team-activity");
  await speech(page, "passes again").getByRole("link", { name: "$0.0084" }).click();
  await expect(page).toHaveURL(/\/runs\//);
});

test("a reply streams, shows its tool, stays text, and can be stopped", async ({
  page,
  server,
  api,
  model,
}) => {
  const writing = gate();
  model.script = ({ turn }) =>
    turn === 0
      ? {
          text: "First **bold** half, then the rest.",
          hold: writing.opened,
          ...call("shell", { command: "sleep 600" }),
        }
      : say(`Here it is: ${HOSTILE} ![x](http://127.0.0.1:1/x.png)`);
  const team = await openTeam(page, server);
  await send(page, `Go ${HOSTILE}`);
  const draft = speech(page, "is writing");
  await expect(draft.locator("strong")).toHaveText("bold");
  await expect(draft).toContainText("Lead");
  await expect(draft).not.toContainText("the rest");
  await screenshots(page, "team-streaming");
  writing.open();
  await expect(speech(page, "is using a tool")).toContainText("sleep 600");
  await expect(speech(page, "then the rest.")).toHaveCount(1);
  await page.reload();
  await expect(speech(page, "is using a tool")).toContainText("sleep 600");

  await page.getByRole("button", { name: "Stop", exact: true }).click();
  await expect(log(page).getByText("Lead was stopped")).toBeVisible();
  await expect(page.getByRole("button", { name: "Stop", exact: true })).toBeHidden();
  const { runs } = await body(api.GET("/api/runs", { params: { query: { roomId: team.id } } }));
  expect(runs.map((run) => run.status)).toEqual(["stopped"]);

  await send(page, "Again");
  await expect(speech(page, "Here it is")).toContainText(HOSTILE);
  await expect(speech(page, "Go ")).toContainText(HOSTILE);
  await expect(log(page).locator("img, script")).toHaveCount(0);
});

test("a mention picks who answers, a question is answered, and /reset forgets", async ({
  page,
  server,
  model,
}) => {
  model.script = ({ turn, last }) =>
    last.includes("hunt now") && turn === 0
      ? call("ask_user", { question: "Which browser?" })
      : say("Noted.");
  await openTeam(page, server);
  await box(page).pressSequentially("mail a@b");
  await expect(page.getByRole("listbox")).toBeHidden();
  await box(page).clear();
  await box(page).pressSequentially("@bu");
  await expect(page.getByRole("option")).toHaveText(["@Builder", "@Bugsy"]);
  await expectAccessible(page);
  await screenshots(page, "team-mention");
  await box(page).clear();
  await box(page).pressSequentially("@bu");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.keyboard.type("hunt now");
  await expect(box(page)).toHaveValue("@Bugsy hunt now");
  await page.keyboard.press("Enter");

  // Until the run parks, the tool in use shows the question too.
  await expect(log(page).getByText("Bugsy is waiting for your answer.")).toBeVisible();
  await expect(speech(page, "Which browser?")).toContainText("Bugsy");
  await screenshots(page, "team-question");
  await page.getByRole("button", { name: "Answer" }).click();
  await page.keyboard.type("Firefox");
  await page.keyboard.press("Enter");
  await expect(speech(page, "Noted.")).toContainText("Bugsy");
  expect(model.seen.map((seen) => seen.system.includes("You hunt bugs."))).toEqual([true, true]);
  expect(model.seen[1]?.last).toContain("Firefox");

  await box(page).pressSequentially("/re");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await expect(log(page).getByText("The conversation starts afresh.")).toBeVisible();
  await send(page, "@Bugsy hello");
  await expect(speech(page, "Noted.")).toHaveCount(2);
  expect(JSON.stringify(model.seen[2]?.request)).not.toContain("Firefox");
});

test("pasted, dropped and picked files reach the model", async ({ page, server, model }) => {
  await openTeam(page, server);
  const unsent = page.getByRole("list", { name: "Attachments" }).getByRole("listitem");
  await bring(page, "paste", "pasted.png");
  await bring(page, "drop", "dropped.png");
  const chooser = page.waitForEvent("filechooser");
  await page.getByRole("button", { name: "Attach files" }).click();
  await (await chooser).setFiles([
    { name: "notes & más.txt", mimeType: "text/plain", buffer: Buffer.from("The code word is marlin.") },
    { name: "broken.png", mimeType: "image/png", buffer: Buffer.from("89504e470d0a1a0a0000", "hex") },
    { name: "huge.bin", mimeType: "application/octet-stream", buffer: Buffer.alloc(10 * 2 ** 20 + 1) },
  ]);
  await expect(unsent).toHaveText([
    /pasted.png\d/,
    /dropped.png\d/,
    /24 B/,
    /cannot be read/,
    /larger than 10 MB/,
  ]);
  await box(page).fill("What are these?");
  await box(page).press("Enter");
  await expect(page.getByText("A file could not be attached.")).toBeVisible();
  await expectAccessible(page);
  await screenshots(page, "team-uploads");
  for (const name of ["dropped.png", "broken.png", "huge.bin"])
    await page.getByRole("button", { name: `Remove ${name}` }).click();
  await box(page).press("Enter");

  await expect(speech(page, "Done.")).toBeVisible();
  await expect(unsent).toHaveCount(0);
  const request = JSON.stringify(model.seen[0]?.request);
  expect(request.match(/data:image\/\w+;base64,/g)).toHaveLength(1);
  expect(request).toContain("The code word is marlin.");

  await page.reload();
  await expect(log(page).getByRole("img", { name: "pasted.png" })).toHaveJSProperty("naturalWidth", 240);
  await screenshots(page, "team-attachments");
  const download = page.waitForEvent("download");
  await log(page).getByRole("button", { name: "notes & más.txt" }).click();
  const saved = await (await (await download).createReadStream()).toArray();
  expect(saved.join("")).toBe("The code word is marlin.");
});

test("a failed send keeps the draft, and a failed turn or a spent budget says why", async ({
  page,
  server,
  api,
  model,
}) => {
  const team = await openTeam(page, server);
  await server.kill();
  await box(page).fill("Are you there?");
  await box(page).press("Enter");
  await expect(page.getByRole("region", { name: "Chat" }).getByRole("alert")).toContainText(
    "does not answer",
  );
  await server.start();
  await page.reload();
  await expect(box(page)).toHaveValue("Are you there?");

  model.script = () => ({ status: 401, text: "The key was revoked." });
  await box(page).press("Enter");
  await expect(log(page).getByRole("link", { name: "Lead's turn failed" })).toBeVisible();
  await expect(log(page)).toContainText("The key was revoked.");

  model.script = () => say("Here I am.");
  await api.POST("/api/governance/budgets", {
    body: { scope: "team", scopeId: team.id, limitUsdCents: 0.01, mode: "cap" },
  });
  await send(page, "And now?");
  await expect(log(page).getByText("Lead is out of budget.")).toBeVisible();
  await log(page).getByLabel("New cap in dollars").fill("20");
  await expectAccessible(page);
  await screenshots(page, "team-trouble");
  await log(page).getByRole("button", { name: "Raise cap" }).click();
  await expect(speech(page, "Here I am.")).toBeVisible();
});

test("history pages in without moving the reader, who is followed only at the end", async ({
  page,
  server,
  api,
  model,
}) => {
  model.script = ({ last }) => say(`Reply to ${last.split(" ").at(-1)}.`);
  const team = await openTeam(page, server);
  const ask = async (number: number) => {
    const message = `Question ${number}`;
    await api.POST("/api/teams/{id}/chat", { params: { path: { id: team.id } }, body: { message } });
    const open = { query: { roomId: team.id, active: true } };
    await expect
      .poll(async () => (await body(api.GET("/api/runs", { params: open }))).runs, { intervals: [20] })
      .toEqual([]);
  };
  await page.goto("about:blank");
  for (let number = 1; number <= 55; number++) await ask(number);
  await page.goto(`/teams/${team.id}`);
  const entries = log(page).locator("[data-entry]");
  await expect(speech(page, "Reply to 55.")).toBeInViewport();
  await expect(entries).toHaveCount(50);
  await ask(56);
  await expect(speech(page, "Reply to 56.")).toBeInViewport();

  const read = speech(page, "Reply to 32.");
  const top = await read.evaluate((row) => {
    row.closest("[role=log]")?.scrollTo({ top: 100 });
    return row.getBoundingClientRect().top;
  });
  await expect(entries).toHaveCount(102);
  await ask(57);
  await expect(speech(page, "Reply to 57.")).toContainText("$0.0042");
  expect((await read.boundingBox())?.y).toBeCloseTo(top, 0);

  await log(page).evaluate((list) => list.scrollTo({ top: 0 }));
  await expect(entries).toHaveCount(114);
  await expect(speech(page, "Reply to 1.")).toContainText("$0.0042");
  await page.getByRole("button", { name: "Latest" }).click();
  await expect(speech(page, "Reply to 57.")).toBeInViewport();
});
