// The profile panel.
import assert from "node:assert/strict";
import { overflowsSideways, shows, waitFor } from "./harness.js";

const MARKUP = "<img src=x onerror=alert(1)><b id=injected>";

async function openProfiled(scene, name, options) {
  const program = scene.spawn("profiled", [name]);
  await program.readLine();
  const page = await scene.open("/", options);
  await shows(page, ".flame", "solve");
  return { program, page };
}

function frames(page) {
  return page.locator(".flame button").allTextContents();
}

function focused(page) {
  return page.evaluate(() => document.activeElement.textContent);
}

function asked(page, route) {
  return page.requests.filter((url) => url.pathname === route).length;
}

export async function theFlameGraphZoomsByPointerAndKeys(scene) {
  const { program, page } = await openProfiled(scene, "write");
  const whole = ["all", "main", "solve", "write", "dot", "norm"];
  assert.deepEqual(await frames(page), whole);
  await shows(page, "#profile header", /1,000 samples.*reported by the program/);
  await shows(page, "#profile tbody tr:first-child", /dot.*vector.lua:21.*50.0%/);
  await shows(page, "#profile .targets", /dot 500.*norm 200.*rare 1/);
  const [all, dot] = await Promise.all(["all, 100%", "dot, 50.0%"].map((label) =>
    page.getByLabel(label).boundingBox()));
  assert(Math.abs(dot.width - all.width / 2) < 1);

  await page.getByLabel("write, 29.9%").click();
  assert.deepEqual(await frames(page), ["all", "main", "write"]);
  await page.getByText("Reset zoom").click();
  assert.deepEqual(await frames(page), whole);

  await page.waitForURL(/#job=\d+$/);
  const address = page.url();
  for (const key of ["Down", "Down", "Down", "Right"]) await page.keyboard.press(`Arrow${key}`);
  await shows(page, "#profile .detail", "norm 20.0% of all (200 samples)");
  await page.keyboard.press("Enter");
  assert.equal(page.url(), address);

  // Reading the profile once more at the end disturbs neither the zoom nor the focus.
  const stale = await page.locator(".flame button").first().elementHandle();
  const before = [asked(page, "/profile"), asked(page, "/memo")];
  program.child.stdin.end();
  await waitFor(() => stale.evaluate((button) => !button.isConnected));
  await waitFor(() => asked(page, "/memo") > before[1]);
  assert.deepEqual(await frames(page), ["all", "main", "solve", "norm"]);
  assert.equal(await focused(page), "norm");
  await page.keyboard.press("Escape");
  assert.deepEqual(await frames(page), whole);
  const ageMs = await page.evaluate(() => performance.now());
  assert(asked(page, "/profile") <= 2 + ageMs / 10000);
}

export async function namesInAProfileStayText(scene) {
  const { page } = await openProfiled(scene, MARKUP + "W".repeat(150), {
    viewport: { width: 360, height: 700 },
  });
  await page.locator(".flame button", { hasText: MARKUP }).click();
  for (const place of [".flame", "#profile .detail", "#profile td"])
    await shows(page, place, MARKUP);
  const target = page.locator("#profile .targets .name", { hasText: "WWW" });
  assert((await target.getAttribute("title")).startsWith(MARKUP));
  assert.equal(await page.locator("#injected, #workspace img").count(), 0);
  assert(!await overflowsSideways(page));
}

export async function aSampledRunTellsItsMethod(scene) {
  const spin = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done";
  await scene.spawn("millimon", ["run", "--sample", "--", "sh", "-c", spin]).ended;
  const page = await scene.open();
  await shows(page, "#profile header", /samples a CPU-second, by (perf events|a preloaded)/);
  const { notices } = await scene.json("/report?job=sh");
  if (notices.sample_hint) await shows(page, "#profile .caution", notices.sample_hint);
  assert((await frames(page)).length > 1);
  // Debian's sh is stripped.
  await shows(page, "#profile tbody tr", "no line numbers");
  await shows(page, "#usage .notices", /context-switch records|totals are right/);
  assert(await page.locator("#memo").isHidden());
}

export async function aJobWithoutProfilesSaysHowToGetOne(scene) {
  await scene.puppet();
  let replies;
  const prepare = (fresh) => {
    replies = ["profile", "memo"].map((route) => fresh.waitForResponse(`**/${route}?*`));
  };
  const page = await scene.open("/", { prepare });
  await Promise.all(replies);
  await shows(page, "#regions", "None.");
  await shows(page, "#profile", "No samples. To get them, use millimon run --sample");
  assert(await page.locator("#memo").isHidden());
}
