// Busy threads over time, from the whole life down to single milliseconds.
import { Bins } from "../bins.js";
import { chart, fromZero, line, timeAxis, valueAxis } from "../chart.js";
import { fill, make, note, panel } from "../dom.js";
import { counted, elapsed, number, seconds } from "../format.js";
import { drawNotes, noteButtons } from "../notes.js";
import uPlot from "../packages/uplot.js";
import { colour } from "../theme.js";
import { zoomButtons, zoomByPointer } from "../zoom.js";

/** @import { Summary } from "../api.js" */
/** @import { Session } from "../session.js" */
/** @import { Timeline } from "../timeline.js" */

const LEAST_PERIOD_MS = 100;
const MOST_PERIOD_MS = 1000;
/** @type {Record<string, string>} */
const BUSY_MEANS = { cpu: "on a processor", auto: "busy in regions, or else on a processor" };

/** @param {Session} session */
export function utilizationPanel(session) {
  const { timeline, signal } = session;
  const bins = new Bins(session.id, timeline);
  const caption = note();
  const notes = make("div", { className: "chips" });
  const { element, plot } = makeChart(session, bins);
  const render = () => {
    if (!bins.summary || signal.aborted) return;
    const data = columns(bins.summary, timeline);
    plot.setData(data);
    element.ariaLabel = describe(bins.summary, data[1]);
    fill(caption, element.ariaLabel);
    fill(notes, ...noteButtons(session.usage.value, timeline));
  };
  const poll = session.poll(async () => {
    const more = await bins.update();
    render();
    const binMs = bins.summary?.binMs ?? 0;
    return more && session.running
      ? Math.min(MOST_PERIOD_MS, Math.max(LEAST_PERIOD_MS, binMs)) : null;
  });
  timeline.zoom.onChange(() => {
    render();
    poll.wake();
  }, signal);
  session.usage.onChange(render, signal);
  return panel("utilization", "Utilization", [caption, zoomButtons(timeline, signal)],
    element, notes);
}

/** @param {Session} session @param {Bins} bins */
function makeChart({ timeline, usage, signal }, bins) {
  /** @param {number} index */
  const tip = (index) => {
    const [time, busy] = [made.plot.data[0][index], made.plot.data[1][index]];
    return `${elapsed(time, bins.summary?.binMs ?? 1)}: ${number(busy ?? null)} busy`;
  };
  /** @returns {[number, number]} */
  const range = () => [timeline.span.from - timeline.startMs, timeline.span.to - timeline.startMs];
  const paths = uPlot.paths.stepped?.({ align: 1 });
  const made = chart({
    height: 210,
    padding: [26, 24, 0, 0],
    scales: { x: { time: false, range }, y: fromZero(1) },
    axes: [timeAxis(), valueAxis(number)],
    series: [{}, line("accent", { width: 1, fill: () => colour("area"), paths })],
    cursor: {
      drag: { x: true, y: false, setScale: false, dist: 4 },
      bind: { dblclick: () => null },
      // A bin lies to the right of its point.
      dataIdx: (plot, _series, nearest, at) =>
        Math.max(0, nearest - Number(plot.data[0][nearest] > at)),
    },
    hooks: { draw: [(plot) => drawNotes(plot, usage.value, timeline)] },
  }, tip, signal);
  zoomByPointer(made.plot, timeline);
  return made;
}

/**
 * The last value comes twice, to give its step an end.
 * @param {Summary} summary
 * @param {Timeline} timeline
 * @returns {[number[], Maybe[]]}
 */
function columns({ startMs, binMs, busyS }, timeline) {
  const endMs = timeline.running ? Infinity : timeline.endMs;
  const busy = busyS.map((value, index) => {
    const from = startMs + index * binMs;
    // The first and last bins reach beyond the job's life.
    const livedMs = Math.min(from + binMs, endMs) - Math.max(from, timeline.startMs);
    return Number.isNaN(value) ? null : value * 1000 / (livedMs > 1 ? livedMs : binMs);
  });
  busy.push(...busy.slice(-1));
  return [busy.map((_, index) => startMs + index * binMs - timeline.startMs), busy];
}

/** @param {Summary} summary @param {Maybe[]} busy */
function describe({ source, method, threads, binMs }, busy) {
  const measured = busy.slice(0, -1).filter((value) => value !== null);
  if (measured.length === 0) return "Nothing measured in this range.";
  const mean = number(measured.reduce((sum, value) => sum + value, 0) / measured.length);
  const what = BUSY_MEANS[source ?? ""] ?? "busy in regions";
  const caveat = method === "polling" ? ", spread evenly between polls" : "";
  return `${mean} of ${counted(threads, "thread")} ${what} · ` +
    `${seconds(binMs / 1000)} bins${caveat}`;
}
