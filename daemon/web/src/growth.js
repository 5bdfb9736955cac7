// Whether a process leaks. The thresholds are those of `millimon report`.
import { count, kilobytes } from "./format.js";

export const FIRST_FITTED_EVENT = 25;
const LEAST_POINTS = 10;
const STEADY_POINTS = 30;
const SLIGHT_KB = 256;

/** @param {Process} process @returns {{text: string, grows: boolean, leaks: boolean}} */
export function growth({ leak, events }) {
  const { per_event: slope, stderr, points } = leak.rss_kb;
  /** @param {string} text */
  const harmless = (text) => ({ text, grows: false, leaks: false });
  if (slope === null || stderr === null || points < LEAST_POINTS)
    return harmless(`Too few events to fit a leak: the fit starts at ${FIRST_FITTED_EVENT}.`);
  const range = Math.max(points, events.count - FIRST_FITTED_EVENT);
  if (slope <= 3 * stderr || slope * range < SLIGHT_KB)
    return harmless(`No leak to speak of over ${count(points)} events.`);
  // The share of the variance that the line explains. A lone step cannot bring it above 3/4.
  const explained = slope ** 2 / (slope ** 2 + (points - 2) * stderr ** 2);
  const leaks = explained >= 0.9 && points >= STEADY_POINTS;
  const rate = `${kilobytes(slope)} per event`;
  const text = leaks ? `Memory grows steadily, by ${rate}: likely a leak.`
    : `Memory grows unevenly, by ${rate} on average.`;
  return { text, grows: true, leaks };
}

/** Those that have events, the fastest growing first. @param {Process[]} processes */
export function byGrowth(processes) {
  /** @param {Process} process */
  const rate = (process) => (growth(process).grows ? process.leak.rss_kb.per_event ?? 0 : 0);
  return processes.filter((process) => process.events.count > 0 && !process.folded)
    .map((process) => ({ process, rate: rate(process) }))
    .sort((a, b) => b.rate - a.rate).map(({ process }) => process);
}
