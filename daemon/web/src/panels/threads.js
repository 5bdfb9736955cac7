// A heat map: a strip for each thread, or for each process that has no regions.
import { get } from "../api.js";
import { fill, make, name, note, panel } from "../dom.js";
import { count, elapsed, percent, processLabel, seconds } from "../format.js";

/** @import { Span } from "../address.js" */

const POINTS = 200;
const MOST_CELLS = 20000;
const FIRST_ROWS = 12;
const FULL = 200;
const ABSENT = 255;
// One hue that reads on both themes; the page shows through where a thread is idle.
const HEAT = [47, 116, 224];
const IDLE_ALPHA = 24;

/** @param {import("../session.js").Session} session */
export function threadsPanel(session) {
  const { timeline } = session;
  const caption = note();
  const map = make("div", { className: "heat" });
  const more = make("button", { className: "more", hidden: true });
  let limit = FIRST_ROWS;
  let points = POINTS;
  const poll = session.every(3000, async () => {
    const { span, startMs } = timeline;
    const range = timeline.zoom.value && { since: span.from, until: span.to };
    const reply = await get("threads", { job: session.id, format: "uchar", points, ...range });
    points = Math.max(20, Math.min(POINTS, Math.floor(MOST_CELLS / reply.threads.length)));
    const rows = reply.threads.map(measure).filter(({ alive }) => alive > 0).sort(byIdentity);
    const shown = busiest(rows, limit);
    const several = new Set(reply.threads.map(({ pid }) => pid)).size > 1;
    const view = range ? span : { from: startMs, to: timeline.span.to };
    const stepMs = (view.to - view.from) / 10;
    const ends = [view.from, view.to].map((ms) => elapsed(ms - startMs, stepMs));
    map.replaceChildren(...shown.map((row) => strip(row, reply, view, several)));
    fill(caption, rows.length === 0 ? "Nothing measured in this range."
      : `${ends.join(" to ")} · ${seconds(reply.bin_ms / 1000)} bins`);
    more.hidden = shown.length === rows.length;
    more.textContent = `Show more (the busiest ${count(shown.length)} of ${count(rows.length)})`;
  });
  more.onclick = () => {
    limit *= 4;
    poll.wake();
  };
  timeline.zoom.onChange(() => poll.wake(), session.signal);
  const scale = make("p", { className: "note scale" }, "idle", make("i"), "busy");
  return panel("threads", "Threads", [caption, scale], map, more);
}

/** @typedef {ReturnType<typeof measure>} Row */

/** @param {ThreadRow} thread */
function measure(thread) {
  const values = thread.values.filter((value) => value !== ABSENT);
  return { thread, alive: values.length, busy: values.reduce((sum, value) => sum + value, 0) };
}

/** @param {Row} first @param {Row} second */
function byIdentity({ thread: a }, { thread: b }) {
  return (a.rank ?? 0) - (b.rank ?? 0) || a.pid - b.pid || (a.thread ?? 0) - (b.thread ?? 0);
}

/** Keeps their order, so that rows do not jump about. @param {Row[]} rows @param {number} limit */
function busiest(rows, limit) {
  const kept = new Set([...rows].sort((a, b) => b.busy - a.busy).slice(0, limit));
  return rows.filter((row) => kept.has(row));
}

/** @param {Row} row @param {Threads} reply @param {Span} view @param {boolean} several processes */
function strip({ thread, alive, busy }, reply, view, several) {
  const canvas = paint(thread.values);
  const share = 100 / (view.to - view.from);
  canvas.style.left = `${(reply.start_ms - view.from) * share}%`;
  canvas.style.width = `${(reply.next_ms - reply.start_ms) * share}%`;
  canvas.onpointermove = ({ offsetX }) => {
    const value = thread.values[Math.floor(offsetX / canvas.clientWidth * canvas.width)] ?? ABSENT;
    canvas.title = value === ABSENT ? "not alive" : `${percent(value / FULL)} busy`;
  };
  const details = [
    several && processLabel(thread),
    thread.open_regions.length > 0 && `in ${thread.open_regions.slice(-4).join(" › ")}`,
  ].filter(Boolean).join(" · ");
  return make("div", { className: "strip" },
    make("p", {}, name(thread.name || `thread ${thread.thread}`), details && note(name(details))),
    make("span", { title: "Busy, while alive in this range" }, percent(busy / alive / FULL)),
    make("div", { className: "track" }, canvas));
}

/** A pixel for each bin, which the style sheet stretches. @param {number[]} values */
function paint(values) {
  const canvas = make("canvas", { width: values.length, height: 1 });
  const image = new ImageData(values.length, 1);
  values.forEach((value, index) => {
    const alpha = value === ABSENT ? 0 : IDLE_ALPHA + (255 - IDLE_ALPHA) * value / FULL;
    image.data.set([...HEAT, alpha], index * 4);
  });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}
