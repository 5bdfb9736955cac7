// The view of benchmark results.
import assert from "node:assert/strict";
import { comparison, metric } from "./results.js";
import { accessible, cutOff, draws, overflowsSideways, shows } from "./harness.js";

async function pointAt(page, chart, share, text) {
  const area = page.locator(`[aria-label="${chart}"] .u-over`).first();
  await area.scrollIntoViewIfNeeded(); // waits for a frame, in which a new chart gets its width
  const { width } = await area.boundingBox();
  await area.hover({ position: { x: width * share, y: 40 } });
  await shows(page, `[aria-label="${chart}"] .tip`, text);
}

export async function aSuiteShowsItsNewestComparisonAndItsHistory(scene) {
  await scene.publish(comparison("other", null, 1), comparison("nightly", "v1", 0.9),
    comparison("nightly", "v2", 1.01), comparison("nightly", "v3", 1.2));
  await scene.puppet();
  const page = await scene.open();
  await page.locator("nav").getByRole("link", { name: "Benchmarks" }).click();
  await shows(page, ".suite", "3 results");
  assert.deepEqual(await page.locator(".suite h2").allTextContents(), ["nightly", "other"]);
  const suite = page.locator(".suite").first();
  const row = (index) => suite.locator("tbody tr").nth(index).locator("td").allTextContents();
  assert.deepEqual(await row(1), ["solve", "", "profiled", "20", "600 ms", "12 ms", "540 ms",
    "720 ms", "1.200×", "1.170 to 1.230×", "Regressed"]);
  assert.deepEqual([(await row(3)).at(-1), (await row(4)).at(-1)],
    ["Faster", "Failed in compile"]);
  await draws(page, '[aria-label="Ratio by result"]', "accent");
  await pointAt(page, "Ratio by result", 1 / 6, "v1: 0.900× (0.870 to 0.930×)");
  await pointAt(page, "Medians by result", 5 / 6, "v3: 600 ms against 500 ms");

  await suite.locator("select").selectOption({ label: "parse: O3 against O2" });
  await pointAt(page, "Ratio by result", 1 / 2, "v2: 0.800×");
  await suite.getByRole("button", { name: "Peak memory" }).click();
  assert.equal((await row(1))[4], "2 MiB");
  await scene.publish(comparison("nightly", "v4", 1));
  await shows(page, ".suite", "4 results");
  await pointAt(page, "Medians by result", 7 / 8, "v4: 2 MiB against 2 MiB");
  assert.equal(await suite.locator("option:checked").textContent(), "parse: O3 against O2");

  await page.locator("#jobs a").click();
  await shows(page, ".verdict", "Running");
}

export async function benchmarksNeedNoJobAndTheirNamesStayText(scene) {
  const page = await scene.open("/", { viewport: { width: 380, height: 800 } });
  await page.locator("#welcome").getByRole("link", { name: "Benchmarks" }).click();
  await shows(page, "h1", "No benchmarks yet");
  await page.goBack();
  await shows(page, "h1", "No jobs yet");

  const markup = `<img src=x onerror=alert(1)>${"w".repeat(300)}`;
  await scene.publish(comparison("first", null, 1),
    ...Array(200).fill(comparison(markup, markup, 1, [markup, markup, markup])));
  await page.goForward();
  await shows(page, ".suite", "200 results");
  await page.getByRole("button", { name: "Older results" }).click();
  await shows(page, ".suite h2", "first");
  assert.deepEqual(await page.locator(".suite h2").allTextContents(), [markup, "first"]);
  assert.equal(await page.locator("main img").count(), 0);
  assert.equal(await overflowsSideways(page), false);
}

export async function onlyTheMeasureThatRoseIsCalledRegressed(scene) {
  const result = comparison("nightly", null, 0.8);
  const [solve, parse] = result.instances.map(({ variants }) => variants[1]);
  Object.assign(solve, { regressed: true, peak_rss_kb: metric(4096, 2) });
  Object.assign(parse, { regressed: true, wall_s: metric(1, 1.04), peak_rss_kb: metric(4096, 2) });
  await scene.publish(result);
  const page = await scene.open("/#benchmarks");
  await shows(page, ".suite tr", /profiled.*Faster/);
  await shows(page, ".suite tr", /O3.*Slower/);
  await shows(page, ".suite li", "solve, profiled: regressed in peak memory.");
  await shows(page, ".suite li", "parse, O3: regressed in wall time or peak memory.");
  await page.getByRole("button", { name: "Peak memory" }).click();
  await shows(page, ".suite tr", /profiled.*Regressed/);
}

export async function aFailedBenchmarkSaysWhatFailed(scene) {
  const failing = "exit 7 # <img src=x>";
  await scene.spawn("millimon", ["bench", "--command", "true", "--command", failing]).ended;
  const [{ error }] = (await scene.json("/benchmarks")).benchmarks[0].instances;
  assert.match(error, /7/);
  const page = await scene.open("/#benchmarks");
  await shows(page, ".suite tr", /exit 7 # <img src=x>.*Failed in execute/);
  await shows(page, ".suite li", `${failing}: execute failed: ${error}`);
}

const LONG = "release-candidate-with-link-time-optimization-";

export async function ticksAndChoicesKeepWhatTellsThemApart(scene) {
  const labels = [`${LONG}1`, `${LONG}2`, `${LONG}x-on-the-large-mesh`, "0123456789abcdef0123"];
  await scene.publish(...labels.map((label) =>
    comparison("nightly", label, 1, ["solve", `${LONG}O2`, `${LONG}O3`])));
  const prepare = (fresh) => fresh.addInitScript(() => {
    window.drawn = new Set();
    CanvasRenderingContext2D.prototype.fillText = (text) => window.drawn.add(text);
  });
  const page = await scene.open("/#benchmarks", { prepare });
  await pointAt(page, "Ratio by result", 3 / 8, `${LONG}2: 1.000×`);
  const ticks = await page.evaluate(() => [...window.drawn].filter((text) => /…/.test(text)));
  assert.deepEqual(ticks.sort(),
    ["0123456789abc…", "rel…ization-1", "rel…ization-2", "rel…on-x-on-t…"]);
  assert.match(await page.textContent(".suite option"), /^solve: rel.*…\S*O3 against rel.*…\S*O2$/);
}

export async function namesThatDifferInTwoPlacesAreNotCutToTheSame(scene) {
  const variants = ["gcc", "icc"].flatMap((cc) => ["O2", "O3"].map((o) => LONG + cc + LONG + o));
  await scene.publish(...variants.map((variant) =>
    comparison("nightly", null, 1, ["solve", "base", variant])));
  const page = await scene.open("/#benchmarks");
  await shows(page, ".suite", "4 results");
  const options = await page.locator(".suite option", { hasText: "solve" }).allTextContents();
  assert.equal(new Set(options).size, 4);
}

export async function longVariantsAndLabelsAreShownWhole(scene) {
  await scene.publish(comparison("nightly", `${LONG}1`, 1, ["solve", `${LONG}O2`, `${LONG}O3`]));
  const page = await scene.open("/#benchmarks");
  for (const end of ["1", "O2", "O3"]) await shows(page, ".suite .name", LONG + end);
  assert.deepEqual(await cutOff(page, ".suite .name"), []);
}

export async function aPhoneShowsEveryColumn(scene) {
  await scene.publish(comparison("nightly", "v1", 1.2));
  await scene.spawn("profiled", ["impure"]).readLine();
  for (const [address, row] of [["/#benchmarks", /1\.200×.*Regressed/], ["/", /Likely.*%/]]) {
    const page = await scene.open(address, { viewport: { width: 400, height: 800 } });
    await shows(page, "tr", row);
    assert.deepEqual(await cutOff(page, "html, .scroll"), []);
    await accessible(page);
  }
}
