import { Watched } from "./watched.js";

/** @import { Span, Zoom } from "./address.js" */

const LEAST_SPAN_MS = 10;

/** The part of a job's life that is on view. */
export class Timeline {
  /** @param {Job} job @param {Zoom} zoom */
  constructor(job, zoom) {
    this.zoom = new Watched(zoom);
    this.startMs = job.start_ms;
    /** How far the job is known to have got. */
    this.endMs = job.end_ms ?? job.start_ms;
    this.running = job.state === "running";
  }

  /** @param {JobReport} report */
  update({ job, wall_s }) {
    this.startMs = job.start_ms;
    this.running = job.state === "running";
    if (job.end_ms !== null) this.endMs = job.end_ms;
    // While bins are being followed, they say how far it has got: the report runs ahead of them.
    else if (this.endMs <= job.start_ms || !this.follows)
      this.endMs = job.start_ms + Math.round(wall_s * 1000);
  }

  get follows() {
    return !this.zoom.value || "last" in this.zoom.value;
  }

  /** @returns {Span} */
  get span() {
    const zoom = this.zoom.value;
    if (zoom && "from" in zoom) return zoom;
    const to = Math.max(this.endMs, this.startMs + 1);
    return { from: zoom ? Math.max(this.startMs, to - zoom.last) : this.startMs, to };
  }

  /** Shows a span, moved to lie within the job's life. @param {number} from @param {number} to */
  show(from, to) {
    const width = Math.max(LEAST_SPAN_MS, Math.round(to - from));
    const centred = Math.round((from + to - width) / 2);
    const first = Math.max(this.startMs, Math.min(centred, this.endMs - width));
    this.zoom.set(width < this.endMs - this.startMs ? { from: first, to: first + width } : null);
  }

  /** @param {number} factor of the width @param {number} pivot that stays, from 0 to 1 */
  scale(factor, pivot = 0.5) {
    const { from, to } = this.span;
    const width = Math.max(LEAST_SPAN_MS, (to - from) * factor);
    const first = from + (to - from - width) * pivot;
    this.show(first, first + width);
  }

  /** @param {number} share of the width */
  move(share) {
    const { from, to } = this.span;
    if (!this.zoom.value) return;
    const shift = (to - from) * share;
    if (this.running && to + shift >= this.endMs) this.zoom.set({ last: to - from });
    else this.show(from + shift, to + shift);
  }
}
