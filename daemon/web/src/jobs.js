import { get } from "./api.js";
import { byId, fill, make, name, note } from "./dom.js";
import { moment, outcome, tone } from "./format.js";
import { Poll } from "./poll.js";

const PAGE = 30;
const MOST = 10000; // the daemon lists no more at once
const PERIOD_MS = 5000;
const EMPTY_PERIOD_MS = 1000;

/** The list of jobs, newest first. */
export class JobList {
  /** @type {Job[]} */
  #jobs = [];
  /** @type {string | null} */
  #current = null;
  #limit = PAGE;
  #poll;
  #filter = /** @type {HTMLInputElement} */ (byId("filter"));

  /** @param {(jobs: Job[]) => void} onJobs */
  constructor(onJobs) {
    this.#poll = new Poll(async () => {
      const { jobs, next } = await get("jobs", { limit: this.#limit });
      this.#jobs = jobs;
      byId("older").hidden = next === null || this.#limit === MOST;
      this.#render();
      onJobs(jobs);
      return jobs.length > 0 ? PERIOD_MS * Math.sqrt(this.#limit / PAGE) : EMPTY_PERIOD_MS;
    });
    this.#filter.oninput = () => this.#render();
    byId("older").onclick = () => {
      this.#limit = Math.min(MOST, this.#limit * 3);
      this.#poll.wake();
    };
  }

  /** Marks the job on view, whose report is fresher than the list. @param {Job | null} current */
  select(current) {
    this.#current = current && String(current.id);
    this.#jobs = this.#jobs.map((job) => (job.id === current?.id ? current : job));
    this.#render();
  }

  /** @param {number} steps towards older jobs @param {string | undefined} from */
  step(steps, from) {
    const jobs = this.#matching();
    const job = jobs[jobs.findIndex(({ id }) => String(id) === from) + steps];
    if (job) location.hash = `job=${job.id}`;
  }

  #matching() {
    const wanted = this.#filter.value.toLowerCase();
    return this.#jobs.filter((job) =>
      [job.id, job.name, job.key, job.user, outcome(job)].join(" ").toLowerCase().includes(wanted));
  }

  #render() {
    const items = this.#matching().map((job) => item(job, String(job.id) === this.#current));
    const why = this.#jobs.length > 0 ? "None of the listed jobs matches." : "No jobs yet.";
    const none = items.length === 0 && make("li", {}, note(why));
    const focused = document.activeElement?.closest("#jobs a")?.id;
    fill(byId("jobs"), ...items, none);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
}

/** @param {Job} job @param {boolean} current */
function item(job, current) {
  const link = { id: `job-${job.id}`, href: `#job=${job.id}`, ariaCurrent: String(current) };
  return make("li", {}, make("a", link,
    name(job.name),
    make("span", { className: "note" }, `#${job.id}`),
    make("span", { className: `state ${tone(job)}`, title: outcome(job) },
      outcome(job).split(" ")[0]),
    make("span", { className: "note" }, moment(job.start_ms))));
}
