// Zooming, pausing, themes, and what the page asks of the daemon meanwhile.
import assert from "node:assert/strict";
import { click, draws, shows, waitFor } from "./harness.js";

function zoomOf(page) {
  const fields = new URLSearchParams(new URL(page.url()).hash.slice(1));
  return { from: Number(fields.get("from")), width: fields.get("to") - fields.get("from") };
}

/** Counts what the page asks for, the job list aside, in a minute of its own clock. */
async function requestsInAMinute(page) {
  const asked = () => page.requests.filter(({ pathname }) => pathname !== "/jobs").length;
  const settle = () => page.evaluate(() => fetch("jobs").then(() => fetch("jobs")));
  await settle();
  const before = asked();
  await page.clock.fastForward(60000);
  await settle();
  return asked() - before;
}

/** A task that is under way may finish first, and that can take several requests. */
async function staysQuiet(page) {
  await waitFor(async () => {
    const count = page.requests.length;
    const wasIdle = page.unanswered.size === 0;
    await page.evaluate(() => fetch("jobs").then((reply) => reply.text()));
    return wasIdle && page.requests.slice(count).every(({ pathname }) => pathname === "/jobs");
  });
  assert.equal(await requestsInAMinute(page), 0);
}

export async function zoomReachesMillisecondsAndLinksKeepIt(scene) {
  const puppet = await scene.puppet();
  await puppet.call("phase", "warm up");
  await puppet.call("span", "work", 900e6);
  await puppet.call("phase", "solve");
  await puppet.call("mark", "checkpoint");
  await puppet.call("span", "work", 400e6);
  puppet.child.stdin.end();
  const page = await scene.open();
  await shows(page, ".verdict", "Finished");
  await shows(page, "#utilization", /· ([25]|10) ms bins/);
  await draws(page, "#utilization", "band");
  await draws(page, "#utilization", "warning");

  const { x, y, width } = await page.locator("#utilization .u-over").boundingBox();
  await page.mouse.move(x + width * 0.2, y + 50);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.4, y + 50, { steps: 3 });
  await page.mouse.up();
  await waitFor(() => zoomOf(page).width > 0);
  await page.getByRole("button", { name: "Whole life" }).click();
  await page.getByRole("button", { name: "checkpoint" }).click();
  await waitFor(() => zoomOf(page).width === 200);
  for (let i = 0; i < 6; i++) await page.keyboard.press("+");
  await waitFor(() => zoomOf(page).width === 10);
  const { from } = zoomOf(page);
  await page.keyboard.press("ArrowRight");
  await waitFor(() => zoomOf(page).from > from);

  const link = page.url();
  page.requests.length = 0;
  await page.reload();
  await shows(page, "#utilization", "· 1 ms bins");
  assert(page.requests.some(({ search }) => search.includes(`since=${zoomOf(page).from}`)));
  assert.equal(page.url(), link);
  await page.keyboard.press("0");
  await page.waitForURL(/#job=\d+$/);
}

export async function theLiveViewAsksOnlyForNewBins(scene) {
  await (await scene.puppet()).call("begin", "work");
  const page = await scene.open("/#job=puppet&last=1000");
  const follows = () => page.requests.filter(({ searchParams }) => searchParams.has("bin_ms"))
    .map(({ searchParams }) => Number(searchParams.get("since")));
  await waitFor(() => new Set(follows()).size >= 10);
  await shows(page, "[aria-pressed=true]", "1 s");
  await shows(page, "#threads .strip", "in work");
  await page.waitForURL(/#job=\d+&last=1000$/);
}

export async function pollingStopsWhilePausedHiddenOrEnded(scene) {
  const puppet = await scene.puppet();
  await puppet.call("begin", "work");
  const page = await scene.open("/", { prepare: ({ clock }) => clock.install() });
  await shows(page, "#utilization", "busy in regions");
  const hide = (hidden) => page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, hidden);

  await page.keyboard.press("p");
  await shows(page, "#pause", "Resume");
  await waitFor(async () => await requestsInAMinute(page) === 0); // the fixed range is read once
  await staysQuiet(page);
  const frozen = await page.innerText(".verdict");
  await page.click("#pause");
  await waitFor(async () => await page.innerText(".verdict") !== frozen);
  await hide(true);
  await staysQuiet(page);
  await hide(false);
  assert(await requestsInAMinute(page) > 0);
  await puppet.kill();
  await shows(page, ".verdict", "Vanished");
  await waitFor(async () => await requestsInAMinute(page) === 0);
}

export async function theThemeFollowsTheSystemUntilChosen(scene) {
  await (await scene.puppet()).call("span", "work", 50e6);
  const page = await scene.open("/", { colorScheme: "dark" });
  const scheme = () => page.evaluate(() => getComputedStyle(document.body).colorScheme);
  await draws(page, "#utilization", "accent");
  assert.equal(await scheme(), "dark");
  await page.keyboard.press("p");
  await page.keyboard.press("t");
  assert.equal(await scheme(), "light");
  await draws(page, "#utilization", "accent");
  await page.reload();
  assert.equal(await scheme(), "light");
}

export async function aPausedViewStaysAtItsTime(scene) {
  await (await scene.puppet()).call("begin", "work");
  const page = await scene.open();
  await shows(page, ".verdict", /Running for [1-9][\d.]* s/);
  await page.click("#pause");
  const pausedAt = Date.now();
  await waitFor(async () => (await scene.json("/summary?job=puppet")).next_ms > pausedAt + 500);
  await click(page, "#utilization button", "100 ms");
  await waitFor(() => zoomOf(page).width === 100);
  assert(zoomOf(page).from < pausedAt);
  await page.click("#pause");
  await page.waitForURL(/&last=100$/);
}

export async function theEndStaysInViewAndTheFocusOnItsButton(scene) {
  // A real program's last phase ends before its exit too, but by however long it waits for a CPU.
  await scene.wire(`
start_ms = wire.now_ms() - 1000
at = lambda ms: (start_ms + ms) * wire.MS
connect().flush(wire.hello(start_ns=at(0), sources=[wire.Source.REGIONS]),
                wire.busy(start_ms, [(wire.MS, wire.MS)] * 400),
                wire.phase(1, "first", at(0)), wire.phase(2, "second", at(200)),
                wire.mark("done", at(399)), wire.phase(3, "", at(400)),
                wire.exited(time_ns=at(402)))`);
  const page = await scene.open();
  await shows(page, ".verdict", "Finished");
  await shows(page, ".mark", /done at \d\.\d{3} s/);
  await page.getByRole("button", { name: "second" }).press("Enter");
  await page.getByRole("button", { name: "first" }).waitFor({ state: "detached" });
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "second");
  const { from, width } = await waitFor(() => zoomOf(page).width && zoomOf(page));
  await page.keyboard.press("+");
  await waitFor(() => zoomOf(page).width < width);
  assert.equal(zoomOf(page).from + zoomOf(page).width, from + width);
}

export async function aLastMarkHasItsLabel(scene) {
  const puppet = await scene.puppet();
  await puppet.call("span", "work", 300e6);
  await puppet.call("mark", "all done");
  puppet.child.stdin.end();
  await puppet.ended;
  const prepare = (page) => page.addInitScript(() => {
    const { prototype } = CanvasRenderingContext2D;
    prototype.fillText = (text) => (window.written ??= new Set()).add(text);
  });
  const page = await scene.open("/", { prepare });
  await waitFor(() => page.evaluate(() => window.written?.has("all done")));
}
