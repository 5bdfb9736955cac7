import { writeAddress } from "./address.js";
import { get, Refusal } from "./api.js";
import { make, note } from "./dom.js";
import { outcome } from "./format.js";
import { memoPanel } from "./panels/memo.js";
import { memoryPanel } from "./panels/memory.js";
import { outcomePanel } from "./panels/outcome.js";
import { processesPanel } from "./panels/processes.js";
import { profilePanel } from "./panels/profile.js";
import { regionsPanel } from "./panels/regions.js";
import { stacksPanel } from "./panels/stacks.js";
import { threadsPanel } from "./panels/threads.js";
import { usagePanel } from "./panels/usage.js";
import { utilizationPanel } from "./panels/utilization.js";
import { Poll } from "./poll.js";
import { Session } from "./session.js";

/** @import { Zoom } from "./address.js" */

/** In the order shown. @type {((session: Session) => HTMLElement)[]} */
const PANELS = [
  outcomePanel, stacksPanel, utilizationPanel, threadsPanel, memoryPanel, regionsPanel,
  profilePanel, memoPanel, usagePanel, processesPanel,
];
const REPORT_PERIOD_MS = 2000;

/** Shows one job in an element, until it is closed. */
export class JobPage {
  /** @type {Session | null} */
  session = null;
  #closer = new AbortController();
  #element;
  #onJob;
  #zoom;
  #poll;

  /**
   * @param {HTMLElement} element
   * @param {{job: string, zoom: Zoom}} address
   * @param {(job: Job) => void} onJob gets each fresh description
   */
  constructor(element, { job, zoom }, onJob) {
    this.selector = job;
    this.#element = element;
    this.#onJob = onJob;
    this.#zoom = zoom;
    element.replaceChildren(note("Loading…"));
    this.#poll = new Poll(() => this.#refresh(), this.#closer.signal);
  }

  close() {
    this.#closer.abort();
  }

  /** A job that has ended is not polled, but may run again. @param {Job[]} jobs */
  compare(jobs) {
    const listed = jobs.find((job) => String(job.id) === this.selector);
    if (listed && listed.state !== this.session?.report.value.job.state) this.#poll.wake();
  }

  async #refresh() {
    const report = await get("report", { job: this.selector }).catch((error) => {
      if (error instanceof Refusal && error.status === 404) return null;
      throw error;
    });
    if (this.#closer.signal.aborted) return null;
    if (!report) return this.#showMissing();
    this.selector = String(report.job.id);
    this.session ??= this.#open(report);
    this.session.update(report);
    this.#onJob(report.job);
    document.title = `${outcome(report.job)}: ${report.job.name} – Millimon`;
    return this.session.period(REPORT_PERIOD_MS);
  }

  /** @param {JobReport} report */
  #open(report) {
    const { signal } = this.#closer;
    const session = new Session(report, this.#zoom, signal);
    session.timeline.zoom.watch((zoom) => writeAddress(session.id, zoom), signal);
    this.#element.replaceChildren(...PANELS.map((panel) => panel(session)));
    return session;
  }

  #showMissing() {
    if (this.session) this.close();
    document.title = "Millimon";
    this.#element.replaceChildren(make("section", { className: "panel" },
      make("h1", {}, "No such job"),
      note("The history may no longer hold it, or the link is for another daemon.")));
    return null;
  }
}
