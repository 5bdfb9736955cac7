// Phases and marks on the timeline.
import { FONT } from "./chart.js";
import { make, name, note } from "./dom.js";
import { count } from "./format.js";
import { colour } from "./theme.js";

/** @import uPlot from "./packages/uplot.js" */
/** @import { Timeline } from "./timeline.js" */

const MOST_BUTTONS = 8;
const MOST_LABEL_LENGTH = 40;
const MARK_SPAN_MS = 200;

/**
 * Ranks mostly share their phases, so those of one stand for all.
 * @param {Usage | null} usage
 * @param {Timeline} timeline
 */
function onView(usage, { span: { from, to } }) {
  const pid = usage?.phases[0]?.pid;
  return {
    phases: (usage?.phases ?? []).filter((phase) =>
      phase.pid === pid && phase.start_ms < to && (phase.end_ms ?? Infinity) > from),
    marks: (usage?.marks ?? []).filter(({ time_ms }) => time_ms >= from && time_ms <= to)
      .sort((a, b) => a.time_ms - b.time_ms),
  };
}

/** Buttons that zoom to what is on view. @param {Usage | null} usage @param {Timeline} timeline */
export function noteButtons(usage, timeline) {
  const { phases, marks } = onView(usage, timeline);
  /** @param {string} kind @param {string} label @param {number} from @param {Maybe} to */
  const button = (kind, label, from, to) => make("button", {
    className: kind,
    // Tells apart buttons of one name, which would otherwise pass for equal.
    value: `${from}-${to}`,
    onclick: () => timeline.show(from, to ?? timeline.endMs),
  }, name(label));
  const more = Math.max(0, phases.length - MOST_BUTTONS) + Math.max(0, marks.length - MOST_BUTTONS);
  return [
    phases.length > 0 && note("Phases"),
    ...phases.slice(-MOST_BUTTONS).map((phase) =>
      button("phase", phase.name, phase.start_ms, phase.end_ms)),
    marks.length > 0 && note("Marks"),
    ...marks.slice(-MOST_BUTTONS).map(({ name: label, time_ms }) =>
      button("mark", label, time_ms - MARK_SPAN_MS / 2, time_ms + MARK_SPAN_MS / 2)),
    more > 0 && note(`and ${count(more)} earlier`),
  ];
}

/**
 * Phases go in a band above the plot, and marks across it.
 * @param {uPlot} plot
 * @param {Usage | null} usage
 * @param {Timeline} timeline
 */
export function drawNotes(plot, usage, timeline) {
  const { phases, marks } = onView(usage, timeline);
  const { ctx } = plot;
  const [left, top, width, height] = [plot.bbox.left, plot.bbox.top, plot.bbox.width,
    plot.bbox.height].map((pixels) => pixels / devicePixelRatio);
  /** @param {number} ms */
  const at = (ms) => left + Math.min(width, Math.max(0, plot.valToPos(ms - timeline.startMs, "x")));
  const [band, ink, warning] = ["band", "text", "warning"].map(colour);
  ctx.save();
  ctx.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(ctx, { font: `11px ${FONT}`, textAlign: "left", textBaseline: "middle" });
  for (const phase of phases) {
    const [from, to] = [at(phase.start_ms), at(phase.end_ms ?? timeline.span.to)];
    ctx.fillStyle = band;
    ctx.fillRect(from, top - 22, Math.max(1, to - from - 2), 18);
    ctx.fillStyle = ink;
    drawLabel(ctx, phase.name, from + 6, top - 12.5, to - from - 12);
  }
  ctx.fillStyle = warning;
  marks.forEach((mark, index) => {
    const [x, next] = [mark, marks[index + 1]].map((each) => at(each?.time_ms ?? timeline.span.to));
    if (index + 1 < marks.length && next - x < 2) return;
    ctx.fillRect(Math.round(x), top, 1, height);
    drawLabel(ctx, mark.name, x + 5, top + 7, next - x - 10);
  });
  ctx.restore();
}

/**
 * Shortens the text to fit, or leaves it out.
 * @param {CanvasRenderingContext2D} ctx
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
function drawLabel(ctx, text, x, y, room) {
  if (room < 16) return;
  const letters = [...text];
  const most = Math.min(letters.length, MOST_LABEL_LENGTH);
  for (let length = most; length >= Math.min(3, letters.length); length--) {
    const label = letters.slice(0, length).join("") + (length < letters.length ? "…" : "");
    if (ctx.measureText(label).width <= room) {
      ctx.fillText(label, x, y);
      return;
    }
  }
}
