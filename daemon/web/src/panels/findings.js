// What is wrong with a job, each with a way to the panel that shows it.
import { make } from "../base/dom.js";
import { frameList } from "../widgets/frames.js";

/** @import { Session } from "./session.js" */

const MOST_FRAMES = 4;

/**
 * The first of these that the job has. A profile is named with its kind, a chart by its title.
 * @type {Record<string, string[]>}
 */
const EVIDENCE = {
  crash: ["stacks", "spans", "processes"],
  failed: ["processes", "spans"],
  out_of_memory: ["profile heap_peak", "memory"],
  time_limit: ["stacks", "request", "utilization"],
  stalled: ["stacks", "spans", "utilization"],
  leak: ["profile heap", "memory"],
  waiting: ["profile wait", "utilization"],
  kernel_time: ["profile cpu"],
  cpu_starved: ["Thread-time-waiting-for-a-CPU"],
  imbalance: ["threads"],
  serial: ["utilization"],
  slow_events: ["slow"],
  oversized_request: ["request"],
};

/** @param {Finding} finding @param {Session} session */
function showEvidence({ kind, evidence, at }, session) {
  const places = "gpu_kb_per_s" in evidence ? [] : EVIDENCE[kind] ?? [];
  for (const place of [...places, "usage"]) {
    const [id, profile] = place.split(" ");
    const panel = document.getElementById(id);
    if (!panel || panel.hidden || (profile && at.length === 0)) continue;
    session.timeline.zoom.set(null);
    session.owner.set("");
    if (profile) session.profileKind.set(profile);
    if (panel instanceof HTMLDetailsElement) panel.open = true;
    panel.tabIndex = -1;
    panel.focus({ preventScroll: true });
    panel.scrollIntoView();
    return;
  }
}

/** @param {Session} session */
export function findingList(session) {
  const { findings } = session.report.value;
  return findings.length > 0 && make("ul", { className: "findings" },
    ...findings.map((finding, index) => make("li", {},
      make("strong", { className: "warning" }, finding.summary),
      frameList(finding.at, MOST_FRAMES),
      make("p", {}, `${finding.advice} `, make("button", {
        className: "link", value: `${finding.kind} ${index}`,
        onclick: () => showEvidence(session.report.value.findings[index], session),
      }, "Show the evidence")))));
}
