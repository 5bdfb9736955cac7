// How the job is doing or how it ended, and the few facts most likely to explain it.
import { make, name, note, patch } from "../base/dom.js";
import * as format from "../base/format.js";
import { findingList } from "./findings.js";
import { describeGrowth, describeRise } from "./growth.js";

/** @import { Child } from "../base/dom.js" */

const MOST_STACKS = 5;
const MOST_FRAMES = 8;

/** @param {import("./session.js").Session} session */
export function outcomePanel(session) {
  const element = make("section", { id: "outcome", ariaLabel: "Outcome" });
  const render = () => {
    const report = session.report.value;
    const { job, verdicts: { cut_short } } = report;
    const verdict = `${format.outcome(job)} ${session.running ? "for" : "after"} `;
    const facts = [
      cause(report), cut_short && [warning(cut_short)], failedProcesses(report), ...losses(report),
      position(report, session.usage.value), leak(report), outlook(report), balance(report),
      timeInMpi(report), hottest(session.regions.value),
    ].flatMap((fact) => (fact ? make("li", {}, ...fact) : []));
    element.className = `panel ${tone(report)}`;
    patch(element,
      make("header", {}, make("h1", {}, name(job.name)),
        make("p", { className: "verdict state" }, verdict + format.seconds(report.wall_s),
          hiddenFailure(report)),
        identity(job)),
      findingList(session),
      facts.length > 0 && make("ul", { className: "facts" }, ...facts),
      tone(report) === "bad" && openRegions(report.processes),
      figures(report));
  };
  for (const source of [session.report, session.usage, session.regions])
    source.watch(render, session.signal);
  return element;
}

/** @param {Job} job */
function identity({ id, key, user, host, start_ms }) {
  const owner = [user, host].filter(Boolean).join("@");
  const parts = [id && `#${id}`, `started ${format.moment(start_ms)}`, owner, key && `key ${key}`];
  return make("p", { className: "note identity" }, name(parts.filter(Boolean).join(" · ")));
}

/** An exit code of 0 can hide a failure, as in a pipeline. @param {JobReport} report */
function hiddenFailure({ job, findings, verdicts }) {
  if (job.state !== "finished" || job.exit_code) return null;
  if (findings.some(({ kind }) => ["crash", "failed", "out_of_memory"].includes(kind)))
    return ", but a process failed";
  return verdicts.cut_short && ", but a process was cut short";
}

/** @param {JobReport} report */
function tone(report) {
  return hiddenFailure(report) ? "bad" : format.tone(report.job);
}

/** @param {JobReport} report @returns {Child[] | null} */
function cause({ job, findings, verdicts: { ending, kill } }) {
  if (ending) {
    const told = findings.some(({ summary }) => summary.startsWith(ending.summary.slice(0, -1)));
    return told ? null : [warning(ending.summary)];
  }
  if (job.state === "finished" && job.exit_code === null && !job.unwatched) {
    return ["Whether it succeeded is not known."];
  }
  if (job.unwatched) {
    return ["How it ended is not known: ", make("code", {}, "millimon watch"),
      " was stopped while it still ran."];
  }
  if (job.state === "vanished") {
    return ["It is gone without having exited: a kill, a crash or _exit. Under ",
      make("code", {}, "millimon run"), " the cause is recorded, unless that is killed too."];
  }
  if (!kill || kill === "memory") return null;
  if (kill === "outside") {
    return ["SIGKILL came from a person or a batch system's limit: the job's cgroup counted no " +
      "kill for lack of memory."];
  }
  return ["SIGKILL comes from a person, a batch system's limit, or the kernel when memory runs " +
    "out: compare the peak with the job's limit."];
}

/** @param {JobReport} report @returns {Child[] | null} */
function failedProcesses({ processes, verdicts: { first_failure: first } }) {
  const failed = processes.filter(({ state, exit_code }) => state === "killed" || exit_code);
  if (processes.length < 2 || !first) return null;
  const others = format.counted(failed.length - 1, "other process", "other processes");
  return [name(first.name),
    ` (${format.processLabel(first)}): ${format.outcome(first).replace(/^./, lower)}.`,
    failed.length > 1 && ` ${others} failed too.`];
}

/** @param {string} text */
function warning(text) {
  return make("strong", { className: "warning" }, text);
}

/** @param {string} text */
function lower(text) {
  return text.toLowerCase();
}

/** @param {JobReport} report @param {Usage | null} usage @returns {Child[] | null} */
function position(report, usage) {
  const { job, processes } = report;
  if (tone(report) === "good") return null;
  const counting = processes.filter(({ events }) => events.latest !== null);
  const running = job.state === "running";
  const process = running ? counting.find(({ state }) => state === "running")
    : counting.find((each) => format.tone(each) === "bad") ?? counting[0];
  const phase = usage?.phases.filter(({ pid, end_ms }) =>
    (!process || pid === process.pid) && !(running && end_ms !== null)).at(-1);
  if (!process && !phase) return null;
  const where = process && counting.length > 1 ? ` in ${format.processLabel(process)}` : "";
  return [running ? "Now" : "It ended",
    process ? ` at event ${process.events.latest}${where}` : null,
    phase ? " in phase " : null, phase ? name(phase.name) : null, "."];
}

/** @param {JobReport} report @returns {Child[] | null} */
function leak({ findings, processes, leak_from, verdicts: { growth }, notices }) {
  // Where the heap is sampled, the findings have weighed it against the rise.
  if (!notices.diagnose && !findings.some(({ kind }) => kind === "leak") &&
    ["steady", "uneven"].includes(growth.verdict) &&
    processes.every((each) => each.growth.verdict === "unknown")) return [describeRise(growth)];
  const process = processes.find(({ pid, growth }) => growth.verdict === "steady" &&
    findings.some((each) => each.kind === "leak" && each.pid === pid));
  if (!process) return null;
  return [describeGrowth(process, leak_from),
    processes.length > 1 && ` Fastest in ${format.processLabel(process)}.`];
}

/** @param {JobReport} report @returns {Child[] | null} */
function outlook({ job, findings, cgroup: { limit_kb, limit_in_s } }) {
  const told = findings.some(({ kind }) => kind === "out_of_memory");
  if (job.state !== "running" || limit_in_s === null || told) return null;
  return [`At this rate memory reaches the limit of ${format.kilobytes(limit_kb)} ` +
    `in about ${format.seconds(limit_in_s)}.`];
}

/** @param {JobReport} report @returns {Child[] | null} */
function balance({ imbalance }) {
  if (!imbalance?.ratio) return null;
  const { ranks, ratio, uneven, may_spin, most_s, slowest } = imbalance;
  if (may_spin) {
    return ["No rank can be called the slowest: busy is CPU time here, so a spinning wait looks " +
      "busy. With millimon run --diagnose it tells work from waiting."];
  }
  if (!uneven) return [`The ${format.count(ranks)} ranks differ too little to name a slowest.`];
  return [`Rank ${slowest.rank} is the slowest:`,
    ` busy for ${format.seconds(most_s)}, ${format.number(ratio)} times the mean of ` +
    `${format.count(ranks)} ranks.`];
}

/** @param {JobReport} report @returns {Child[] | null} */
function timeInMpi({ mpi }) {
  return mpi && [`The ranks spend ${format.seconds(mpi.time_s)} in MPI`,
    mpi.share !== null && `, ${format.percent(mpi.share)} of their time in regions`, "."];
}

/** @param {Regions | null} reply @returns {Child[] | null} */
function hottest(reply) {
  const top = reply?.regions.find((region) => region.name === reply.costliest);
  if (!top?.share) return null;
  return [name(top.name), ` takes ${format.percent(top.share)} of the time in regions.`];
}

/** @param {JobReport} report @returns {Child[][]} */
function losses(report) {
  const said = Object.keys(report.losses).map((kind) => report.notices[kind]);
  // A job that the first release recorded has only this count.
  const dropped = report.processes.reduce((sum, { events }) => sum + events.dropped, 0);
  if (dropped > 0 && !report.losses.events_dropped) {
    said.push(`Lost on the way here: ${format.counted(dropped, "event")}.`);
  }
  return said.map((text) => [warning("Incomplete."), ` ${text}`]);
}

/**
 * Threads with the same stack share a line. Nothing tells which thread crashed, so no stack is left
 * out of a process where one may have.
 * @param {Process[]} processes
 */
function openRegions(processes) {
  /** @type {Map<string, {stack: string[], who: string, threads: number}>} */
  const groups = new Map();
  let shown = MOST_STACKS;
  for (const process of [...processes].sort((a, b) => format.harm(b) - format.harm(a))) {
    for (const { name: thread, thread: id, stack } of process.open_regions) {
      const where = processes.length > 1 ? `, ${format.processLabel(process)}` : "";
      const group = groups.get(JSON.stringify(stack)) ??
        { stack, who: `${thread || `thread ${id}`}${where}`, threads: 0 };
      group.threads++;
      groups.set(JSON.stringify(stack), group);
    }
    if (format.crashRank(process) > 0) shown = Math.max(shown, groups.size);
  }
  if (groups.size === 0) return null;
  const lines = [...groups.values()].slice(0, shown).map(({ stack, who, threads }) =>
    make("li", {}, stack.length > MOST_FRAMES && "… › ",
      ...stack.slice(-MOST_FRAMES).flatMap((region, depth) => [depth > 0 && " › ", name(region)]),
      note("in ", name(who), threads > 1 && ` and ${format.counted(threads - 1, "more thread")}`)));
  return make("div", { className: "open" }, make("h2", {}, "Open when it ended"),
    make("ul", {}, ...lines),
    groups.size > shown && note(format.counted(groups.size - shown, "more stack")));
}

/** @param {JobReport} report */
function figures({ cpu_s, wall_s, peak, library_kb, cgroup, gpu, io, processes }) {
  /** @param {(process: Process) => Maybe} value */
  const sum = (value) => processes.reduce((total, process) => total + (value(process) ?? 0), 0);
  const events = sum((process) => process.events.count);
  const rate = sum((process) => process.events.per_second);
  const all = [
    ["CPU time", format.seconds(cpu_s)],
    ["Mean cores", format.number(cpu_s !== null && wall_s > 0 ? cpu_s / wall_s : null)],
    ["Peak memory", format.kilobytes(peak.rss_kb)],
    Boolean(library_kb) && ["Library's own memory", format.kilobytes(library_kb)],
    cgroup.limit_kb !== null && ["Memory limit", format.kilobytes(cgroup.limit_kb)],
    gpu && ["Peak GPU memory", format.kilobytes(gpu.gpu_memory_kb)],
    events > 0 && ["Events", format.count(events)],
    rate > 0 && ["Events a second", format.number(rate)],
    processes.length > 1 && ["Processes", format.count(sum((process) => process.folded || 1))],
    ["Read", format.bytes(io.rchar_bytes)],
    ["Written", format.bytes(io.wchar_bytes)],
  ];
  return make("dl", { className: "figures" }, ...all.map((figure) =>
    figure && make("div", {}, make("dt", {}, figure[0]), make("dd", {}, figure[1]))));
}
