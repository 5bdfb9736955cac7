// The fragment holds the job and the zoom: #job=7, #job=7&last=MS or #job=7&from=MS&to=MS.
// Or it is #benchmarks.

/** @typedef {{from: number, to: number}} Span Unix milliseconds */
/** @typedef {Span | {last: number} | null} Zoom null is the whole life */

const MAX_MS = 1e15; // the daemon takes no more
const WRITE_DELAY_MS = 100;
let pendingWrite = 0;

export function wantsBenchmarks() {
  return location.hash === "#benchmarks";
}

/** @returns {{job: string | null, zoom: Zoom}} */
export function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const [from, to, last] = ["from", "to", "last"].map((key) => Math.round(Number(fields.get(key))));
  const job = fields.get("job") || null;
  if (from > 0 && from < to && to < MAX_MS) return { job, zoom: { from, to } };
  return { job, zoom: last > 0 && last < MAX_MS ? { last } : null };
}

/**
 * Replaces the entry in the history, so that Back leaves the job. Browsers limit how often a page
 * may do that, and a wheel zooms faster.
 * @param {number} job
 * @param {Zoom} zoom
 */
export function writeAddress(job, zoom) {
  const fields = Object.entries({ job, ...zoom }).map(([key, value]) => `${key}=${value}`);
  const before = location.hash;
  clearTimeout(pendingWrite);
  pendingWrite = setTimeout(() => {
    if (location.hash === before) history.replaceState(null, "", `#${fields.join("&")}`);
  }, WRITE_DELAY_MS);
}
