// Finding one's way in a large profile.
import assert from "node:assert/strict";
import { click, cutOff, overflowsSideways, shows, waitFor } from "./harness.js";
import * as scenes from "./scenes.js";

export async function longNamesAreFoundAndReadWhole(scene) {
  const page = await scene.open(`/#job=${await scenes.stlProgram(scene)}`);
  await page.getByLabel("Search frames").fill("SORT_names");
  await shows(page, "#profile [role=status]", /^[\d.]+% of all/);
  const marked = await page.locator(".flame button:not(.caller)").allTextContents();
  assert(marked.length > 0 && marked.every((name) => name.includes("sort_names")), String(marked));

  const { lines } = await scene.json("/profile?job=containers&limit=10");
  const longest = lines.find((line) => line.function.includes("dwell")).function;
  assert(longest.length > 150, longest);
  await page.setViewportSize({ width: 400, height: 800 });
  await page.locator("#profile tbody").getByTitle(longest, { exact: true }).first().click();
  assert.equal(await page.evaluate(() => document.activeElement.textContent), longest);
  assert.equal(await page.textContent("#profile .detail .name"), longest);
  await shows(page, "#profile tbody td", /^\w+\.(h|tcc):\d+$/);
  assert.deepEqual(await cutOff(page, "#profile .detail, #profile td, #profile .scroll"), []);
  assert(!await overflowsSideways(page));
}

export async function everyKindOfProfileIsOffered(scene) {
  const page = await scene.open(`/#job=${await scenes.stlProgram(scene)}`);
  for (const kind of ["heap_peak", "allocated"]) {
    await page.getByLabel("Kind of profile").selectOption(kind);
    const { total } = await scene.json(`/profile?job=containers&kind=${kind}`);
    await shows(page, "#profile header", `${Number((total / 2 ** 20).toPrecision(3))} MiB`);
    await shows(page, ".flame", "fill_index");
  }
  assert.equal(await page.getByLabel("Kind of profile").locator("option").count(), 5);
}

export async function aRangeOrAThreadFiltersTheProfile(scene) {
  const program = await scene.compile("gcc", "relay.c", "-pthread", "-D_GNU_SOURCE");
  await scene.spawn("millimon", ["run", "--quiet", "--sample", program]).ended;
  const { job } = await scene.json("/report?job=relay");
  const page = await scene.open();
  const seen = async () => ["first_leg", "second_leg"]
    .filter(((text) => (name) => text.includes(name))(await page.textContent(".flame"))).join();
  await waitFor(async () => await seen() === "first_leg,second_leg");
  // However slowly it ran, the pause is the longest stretch with no CPU time.
  const { start_ms, bin_ms, values } = await scene.json(`/summary?job=relay&since=0&points=2000`);
  const idle = values.map((busy) => (busy ? "x" : " ")).join("");
  const pause = idle.match(/(?<=x) +(?=x)/g).sort().at(-1);
  const to = start_ms + bin_ms * idle.indexOf(`x${pause}x`);
  await page.goto(`${scene.url}/#job=${job.id}&from=${job.start_ms}&to=${to}`);
  await waitFor(async () => await seen() === "first_leg");
  await shows(page, "#profile header", /samples from 0(\.0+)? s to/);
  await click(page, "#utilization button", "Whole life");
  const threads = page.getByLabel("Thread of the profile");
  await threads.selectOption(await threads.locator("option", { hasText: "second" })
    .getAttribute("value"));
  await waitFor(async () => await seen() === "second_leg");
}

export async function sortingSeesEveryLine(scene) {
  await scene.wire(`
connect().flush(wire.hello("wide"),
                *(wire.sample(wire.call(f"f{i:03}", 1 + i, file="a.c"), weight=1 + i)
                  for i in range(300)), wire.exited())`);
  const page = await scene.open();
  await shows(page, "#profile tbody tr:first-child", "f299");
  await click(page, "#profile th button", "Function");
  await shows(page, "#profile tbody tr:first-child", /f000.*a\.c:1/);
}
