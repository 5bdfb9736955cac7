// Where the samples fell: by stack, and by source line.
import { get } from "../api.js";
import { fill, make, name, note, panel } from "../dom.js";
import { Flame } from "../flame.js";
import { bytes, count, counted, seconds } from "../format.js";
import { finePercent, meter } from "../share.js";
import { Table } from "../table.js";

/** @typedef {HotLine & {all: number}} Row */

const PERIOD_MS = 10000;
const SHOWN_TARGETS = 3;
const METHODS = { perf: "by perf events", timer: "by a CPU timer" };
const KINDS = {
  cpu: "CPU", wait: "Waits", heap: "Heap now", heap_peak: "Heap at peak", allocated: "Allocated",
};
/** @type {Record<Profile["unit"], (amount: number) => string>} */
const AMOUNTS = { samples: (n) => counted(n, "sample"), ms: (ms) => seconds(ms / 1000), bytes };

/** @param {string} whole @param {string} [short] */
function functionName(whole, short) {
  return Object.assign(name(short ?? whole), { title: whole });
}

/** @param {Row} row */
function functionCell(row) {
  return functionName(row.function, row.short_name);
}

/** @param {Row} row */
function place({ file, line }) {
  if (line === 0) return make("span", { className: "note" }, "no line numbers");
  const cell = name(`${file?.split("/").at(-1) ?? "?"}:${line}`);
  if (file) cell.title = `${file}:${line}`;
  return cell;
}

/** @param {Row} row */
function targets(row) {
  const rest = row.targets.slice(SHOWN_TARGETS);
  const title = rest.map((target) => `${target.name} ${count(target.count)}`).join("\n");
  return make("span", { className: "targets" },
    ...row.targets.slice(0, SHOWN_TARGETS).map((target) => make("span", {},
      functionName(target.name, target.short_name), " ",
      make("span", { className: "note" }, count(target.count)))),
    rest.length > 0 && make("span", { className: "note", title }, `${count(rest.length)} more`));
}

/** @type {import("../table.js").Column<Row>[]} */
const COLUMNS = [
  { title: "Function", text: true, value: (row) => row.function, cell: functionCell },
  { title: "Line", text: true, value: (row) => `${row.file}:${row.line}`, cell: place },
  {
    title: "Self",
    hint: "On this line itself",
    value: (row) => row.self,
    cell: (row) => meter(row.self / row.all),
  },
  {
    title: "Total",
    hint: "With what the line called",
    value: (row) => row.total,
    cell: (row) => finePercent(row.total / row.all),
  },
  {
    title: "Targets",
    hint: "What the line called: the samples inside each, plus calls that the program counted",
    text: true,
    value: (row) => row.targets[0]?.name,
    cell: targets,
    wanted: (rows) => rows.some((row) => row.targets.length > 0),
  },
];

/**
 * Code without line numbers gets a row for each function, since it may be where the time goes.
 * @param {Profile} profile
 * @returns {Row[]}
 */
function rows({ total: all, functions, lines }) {
  const unlined = functions.filter(({ file, self }) => file === null && self > 0)
    .filter((each) => !lines.some((line) => line.function === each.name))
    .map((each) => ({ ...each, function: each.name, line: 0, targets: [] }));
  return [...lines, ...unlined].map((row) => ({ ...row, all }));
}

/** @param {Profile} profile @param {JobReport} report */
function warnings({ total, truncated, saturated }, { notices }) {
  return [
    notices.sample_gaps,
    notices.sample_hint,
    truncated > 0 && `A limit cut short ${finePercent(truncated / total)} of the stacks.`,
    saturated && "A count has stopped at 2^64-1, so the shares are not exact.",
  ].flatMap((text) => (text ? make("li", { className: "caution" }, text) : []));
}

/** @param {import("../session.js").Session} session */
export function profilePanel(session) {
  /** @type {Profile | null} */
  let profile = null;
  const caption = note();
  const flame = new Flame();
  const table = new Table(COLUMNS, 2);
  const notices = make("ul", { className: "notices" });
  const kind = make("select", { ariaLabel: "Kind of profile", onchange: () => poll.wake() },
    ...Object.entries(KINDS).map(([value, title]) => make("option", { value }, title)));
  const element = panel("profile", "Profile", [caption, kind, flame.reset],
    notices, flame.element, table.element);
  element.hidden = true;

  const explain = () => {
    if (!profile) return;
    const report = session.report.value;
    const isCpu = profile.unit === "samples";
    const method = !isCpu ? "estimated from samples" : report.notices.sample ??
      (profile.method ? METHODS[profile.method] : "reported by the program");
    const amount = AMOUNTS[profile.unit](profile.total);
    fill(caption, `${amount}${isCpu ? " over its whole life" : ""}; ${method}`);
    fill(notices, ...(isCpu ? warnings(profile, report) : []));
  };
  session.report.watch(explain, session.signal);
  // Not `every`, which hurries for a young job: a profile is costly to build at any age.
  const poll = session.poll(async () => {
    profile = await get("profile", { job: session.id, kind: kind.value });
    kind.hidden = !session.report.value.notices.diagnose;
    element.hidden = profile.total === 0 && kind.hidden;
    const hottest = rows(profile);
    flame.element.hidden = profile.total === 0;
    if (profile.total > 0) flame.show(profile.tree, AMOUNTS[profile.unit]);
    table.show(hottest);
    table.element.hidden = hottest.length === 0;
    explain();
    return session.running ? PERIOD_MS : null;
  });
  return element;
}
