// From a finding to the panels behind it, and what the top of the page may not hide.
import assert from "node:assert/strict";
import { accessible, click, draws, shows, waitFor } from "./harness.js";
import * as scenes from "./scenes.js";

async function follow(page, finding) {
  await page.locator(".findings li", { hasText: finding }).getByText("Show the evidence").click();
  return page.evaluate(() => document.activeElement.id);
}

async function unfold(page, id) {
  await click(page, `#${id} summary`);
}

export async function aLeakLeadsToTheHeap(scene) {
  const run = scene.spawn("millimon", ["run", "--diagnose", scenes.built("ailing"), "leak"]);
  const page = await scene.open();
  await shows(page, ".findings .frames", /ailing\.c:\d+/);
  assert.equal(await follow(page, /ailing\.c/), "profile");
  await shows(page, "#profile header", /\d MiB .*; estimated from samples/);
  assert.equal(await page.getByLabel("Kind of profile").inputValue(), "heap");
  await shows(page, ".flame", "leak");
  run.child.kill("SIGTERM");
  await run.ended;
}

export async function aFindingsButtonOutlastsNewFigures(scene) {
  const run = scene.spawn("millimon",
    ["run", "--diagnose", "--stall", 0.3, scenes.built("ailing"), "hang"]);
  const page = await scene.open();
  await shows(page, ".findings .frames", /ailing\.c:\d+/);
  const button = await page.getByText("Show the evidence").elementHandle();
  const summary = await page.textContent(".findings strong");
  await waitFor(async () => await page.textContent(".findings strong") !== summary);
  const hasStayed = await button.evaluate((element) => element.isConnected);
  run.child.kill("SIGTERM");
  await run.ended;
  assert(hasStayed, "a click that began before the change would be lost");
}

export async function slowEventsAreTakenApart(scene) {
  const page = await scene.open(`/#job=${await scenes.slowEvents(scene)}`);
  assert.equal(await follow(page, "retry"), "slow");
  for (const row of [1, 2])
    await shows(page, `#slow tbody tr:nth-child(${row})`, /^(7|21).*event › track › retry \d+ ms/);

  await unfold(page, "paths");
  const rows = () => page.locator("#paths tbody td:first-child").allTextContents();
  await shows(page, "#paths tr", /^retry.*2$/);
  assert.deepEqual(await rows(), ["event", "track", "retry", "fit", "write"]);
  await page.locator("#paths").getByRole("button", { name: "track" }).press("Enter");
  assert.deepEqual(await rows(), ["event", "track", "write"]);
  await page.keyboard.press("Enter");
  assert.equal((await rows()).length, 5);

  await unfold(page, "spans");
  await shows(page, "#spans .controls", "The last 122 spans");
  await shows(page, "#spans tbody tr:first-child", "write");
  await accessible(page);
}

export async function aCrashInAPipelineIsNoSuccess(scene) {
  const page = await scene.open(`/#job=${await scenes.crashBehindTee(scene)}`);
  await shows(page, "#outcome.bad .verdict", /Finished after .*, but a process failed/);
  await shows(page, "#outcome", "It ended at event 9");
  await shows(page, ".open", "outer › inner");
  await unfold(page, "spans");
  await shows(page, "#spans tbody tr:first-child", /inner.*unfinished/);
  const colour = (selector) => page.locator(selector).evaluate((at) => getComputedStyle(at).color);
  assert.equal(await colour("#jobs .state"), await colour("#jobs a > .note >> nth=0"));
}

export async function norIsAnEndThatNobodySaw(scene) {
  const script = 'echo; read go; "$0" | cat; echo reaped';
  const run = scene.spawn("millimon", ["run", "sh", "-c", script, scenes.built("puppet")]);
  await run.readLine();
  await waitFor(async () => (await scene.json("/jobs")).jobs.length > 0);
  // Stopped for the puppet's whole life, `run` cannot learn its exit status.
  run.child.kill("SIGSTOP");
  for (const call of [["go"], ["event", 9], ["begin", "solve"], ["flush", 10000]])
    await run.call(...call);
  assert.equal(await run.call("_exit", 1), "reaped");
  run.child.kill("SIGCONT");
  await run.ended;
  const page = await scene.open();
  await shows(page, "#outcome.bad .verdict", /Finished after .*, but a process was cut short/);
  await shows(page, "#outcome", /puppet is gone with regions still open.*It ended at event 9/s);
  await shows(page, ".open", "solve");
  assert.match(await scene.command("report"), /puppet is gone with regions still open/);
}

export async function anOomKillIsTheFirstThingSaid(scene) {
  const page = await scene.open(`/#job=${await scenes.oomKill(scene)}`);
  await shows(page, "#outcome.bad .findings > li:first-child", "Memory ran out");
  assert.notEqual(await follow(page, "Memory ran out"), "");
}

export async function thePageAndTheTerminalAgree(scene) {
  for (const [make, words] of [
    [scenes.leakWithoutEvents, /leak|keeps growing/i],
    [scenes.briefProcesses, /[\d.]+ m?s of CPU time \(\d+%\) went to processes that ended/],
  ]) {
    const job = await make(scene);
    const page = await scene.open(`/#job=${job}`);
    await shows(page, "#outcome, #processes header", words);
    const report = (await scene.command("report", job)).replace(/\s+/g, " ");
    assert.match(report, make === scenes.briefProcesses ? /ended between two samples/ : words);
    for (const { summary } of (await scene.json(`/report?job=${job}`)).findings) {
      await shows(page, ".findings", summary);
      assert(report.includes(summary), summary);
    }
  }
}

export async function ranksAreComparedAndProfiledApart(scene) {
  const page = await scene.open(`/#job=${await scenes.mpiRanks(scene)}`);
  await shows(page, "#outcome", /rank 1 is the slowest|wait.* rank 1/i);
  await shows(page, ".keys", "MPI");
  await shows(page, "#threads .strip:first-child", "rank 1");
  await click(page, "#threads .strip:first-child button");
  const { pid } = (await scene.json("/report?job=ranks")).processes.find(({ rank }) => rank === 1);
  await waitFor(() => page.requests.some(({ pathname, searchParams }) =>
    pathname === "/profile" && searchParams.get("pid") === String(pid)));
  assert.match(await page.getByLabel("Thread of the profile").inputValue(), RegExp(`^${pid}/`));
  await accessible(page);
}

export async function theBatchRequestIsSized(scene) {
  await scene.wire(`
start = time.monotonic_ns() - 1200 * wire.SECOND
connect().flush(wire.hello("roomy", start_ns=start, observer=True),
                wire.request("41", time_s=86400, cpus=16, memory_kb=64 << 20),
                *(wire.usage(start + s * wire.SECOND, rss_kb=1 << 20, threads=1,
                             user_ns=s * wire.SECOND, system_ns=0) for s in range(0, 1201, 5)),
                wire.exited())`);
  const page = await scene.open();
  assert.equal(await follow(page, "At its peak"), "request");
  await shows(page, "#request tr", /Memory.*64 GiB.*1 GiB/);
  await shows(page, "#request pre", "#SBATCH --mem=");
}

export async function utilizationIsStackedByRegionOverHours(scene) {
  const page = await scene.open(`/#job=${await scenes.oldJob(scene)}`);
  await shows(page, ".verdict", "Running for 1 h 30 min");
  await shows(page, "#utilization .keys", /step.*exchange.*parse/);
  for (const layer of [0, 1, 2]) await draws(page, "#utilization", `layer${layer}`);
  await shows(page, ".mark", /checkpoint at 1:00:00/);
  await click(page, ".phase", "read");
  await shows(page, "#utilization header", /0\.5 of 1 thread busy/);
  await page.keyboard.press("+");
  await waitFor(async () => await page.textContent("#utilization .keys") === "parse");
  await shows(page, "#threads .strip > span", "50%");
}

export async function aScriptKeepsItsPhasesBesideItsChilds(scene) {
  const page = await scene.open(`/#job=${await scenes.nestedPhases(scene)}`);
  for (const phase of ["prepare", "compute", "simulate", "publish"])
    await shows(page, ".phase", phase);
  await shows(page, "#utilization header", "busy in regions");
  await click(page, "#utilization button", /^CPU$/);
  await shows(page, "#utilization header", /threads? on a processor/);
  assert.equal(await page.textContent("#utilization .keys"), "");
}

export async function thePollingMethodAdmitsItsBlur(scene) {
  const page = await scene.open(`/#job=${await scenes.polledJob(scene)}`);
  await shows(page, "#utilization header", "spread evenly between polls");
  await shows(page, "#profile header", "No samples. To get them");
}

export async function idleGpusLeadToTheirCharts(scene) {
  await scene.wire(`
start = time.monotonic_ns() - 600 * wire.SECOND
connect().flush(wire.hello("train", start_ns=start, observer=True),
                *(wire.usage(start + s * wire.SECOND, processes=1, gpus=1, gpu_percent=5,
                             gpu_memory_kb=2 << 20, gpu_power_w=70, gpu_held_ns=s * wire.SECOND,
                             gpu_idle_ns=s * wire.SECOND * 95 // 100) for s in range(0, 601, 5)),
                wire.exited())`);
  const page = await scene.open();
  await shows(page, ".figures", /Peak GPU memory\s*2 GiB/);
  assert.equal(await follow(page, "idle for 95%"), "usage");
  await page.locator("[aria-label='GPU power over time'] .u-over").hover();
  await shows(page, "#usage .tip", "70 W");
  await shows(page, "#usage .grid", /GPU use.*GPU memory/s);
}

export async function starvedThreadsLeadToTheirWaits(scene) {
  await scene.wire(`
start = time.monotonic_ns() - 60 * wire.SECOND
connect().flush(wire.hello("crowded", start_ns=start, observer=True),
                *(wire.usage(start + s * wire.SECOND, threads=4, user_ns=s * wire.SECOND,
                             system_ns=0, cpu_wait_ns=3 * s * wire.SECOND) for s in range(61)),
                wire.exited())`);
  const page = await scene.open();
  await shows(page, "#usage figure", "waiting for a CPU");
  await follow(page, "wait for a CPU");
  await shows(page, "figure:focus", "waiting for a CPU");
}
