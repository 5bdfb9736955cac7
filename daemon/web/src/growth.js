// The daemon's verdict on whether a process leaks, in words.
import { count, kilobytes } from "./format.js";

const RISING = ["jump", "uneven", "steady"];

/** @param {Process} process @param {number} leakFrom @returns {string} */
export function describeGrowth({ growth: { verdict, jump }, leak }, leakFrom) {
  const rate = `${kilobytes(leak.rss_kb.per_event)} per event`;
  switch (verdict) {
    case "unknown":
      return `Too few events to fit a leak: the fit starts at ${leakFrom}.`;
    case "jump":
      return `One jump rather than a leak: ${kilobytes(jump?.rss_kb ?? null)} ` +
        `at event ${jump?.event}.`;
    case "uneven":
      return `Memory grows unevenly, by ${rate} on average.`;
    case "steady":
      return `Memory grows steadily, by ${rate}: likely a leak.`;
    default:
      return `No leak to speak of over ${count(leak.rss_kb.points)} events.`;
  }
}

/** Those that have events, the fastest growing first. @param {Process[]} processes */
export function byGrowth(processes) {
  /** @param {Process} process */
  const rate = ({ growth, leak }) =>
    (RISING.includes(growth.verdict) ? leak.rss_kb.per_event ?? 0 : 0);
  return processes.filter((process) => process.events.count > 0 && !process.folded)
    .map((process) => ({ process, rate: rate(process) }))
    .sort((a, b) => b.rate - a.rate).map(({ process }) => process);
}
