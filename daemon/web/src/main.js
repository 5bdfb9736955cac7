import { readAddress, wantsBenchmarks } from "./address.js";
import { BenchmarksPage } from "./benchmarks.js";
import { byId, fill, onKeys } from "./dom.js";
import { JobPage } from "./job.js";
import { JobList } from "./jobs.js";
import { failures, paused } from "./poll.js";
import { dark, toggleTheme } from "./theme.js";

/** @type {JobPage | null} */
let page = null;
/** @type {BenchmarksPage | null} */
let benchmarks = null;
/** @type {Job | undefined} */
let newest;

const list = new JobList((jobs) => {
  newest = jobs[0];
  if (page) page.compare(jobs);
  else navigate();
  byId("welcome").hidden = page !== null || benchmarks !== null;
});

function showBenchmarks() {
  page?.close();
  page = null;
  list.select(null);
  byId("welcome").hidden = true;
  byId("workspace").hidden = false;
  benchmarks ??= new BenchmarksPage(byId("job"));
}

function leaveBenchmarks() {
  benchmarks?.close();
  benchmarks = null;
  document.title = "Millimon";
  byId("welcome").hidden = false;
  byId("workspace").hidden = true;
}

function navigate() {
  byId("to-benchmarks").ariaCurrent = String(wantsBenchmarks());
  if (wantsBenchmarks()) return showBenchmarks();
  if (benchmarks) leaveBenchmarks();
  const { job: given, zoom } = readAddress();
  const job = given ?? (newest && String(newest.id));
  if (!job) return;
  if (page?.session && page.selector === job) {
    page.session.timeline.zoom.set(zoom);
    return;
  }
  page?.close();
  byId("welcome").hidden = true;
  byId("workspace").hidden = false;
  page = new JobPage(byId("job"), { job, zoom }, (fresh) => list.select(fresh));
}

/** @param {import("./api.js").Refusal} refusal */
function explain({ status, message }) {
  if (status === 0) return "Lost the daemon. What is shown may be out of date. Trying again…";
  if (status === 401) return "The daemon needs a token. Open the address from “millimon url”.";
  return `The daemon refused a request: ${message}`;
}

function togglePause() {
  paused.set(!paused.value);
}

failures.watch((all) => {
  const [first] = all.values();
  byId("trouble").hidden = !first;
  fill(byId("trouble"), first && explain(first));
});
paused.watch((value) => {
  byId("pause").textContent = value ? "Resume" : "Pause";
  byId("pause").classList.toggle("attention", value);
});
dark.watch((value) => fill(byId("theme"), value ? "Light" : "Dark"));

byId("pause").onclick = togglePause;
byId("theme").onclick = toggleTheme;
byId("skip").onclick = () => byId("job").focus();
onKeys({
  p: togglePause,
  t: toggleTheme,
  j: () => list.step(1, page?.selector),
  k: () => list.step(-1, page?.selector),
});
addEventListener("hashchange", navigate);
navigate();
