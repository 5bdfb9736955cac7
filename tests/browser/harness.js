// Runs the real daemon, programs that report to it, and a browser that reaches loopback only.
import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join, parse, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BUILD = resolve(process.env.MILLIMON_BUILD ?? join(ROOT, "build/release"));
export const MILLIMON = join(BUILD, "bin/millimon");
// Only a failing test waits this long, so it can be generous to a loaded machine.
const TIMEOUT_MS = 30000;

const require = createRequire(join(ROOT, "daemon/web/"));

export function which(program) {
  return execFileSync("sh", ["-c", 'command -v "$0"', program], { encoding: "utf8" }).trim();
}

export function launchBrowser() {
  return require("playwright-core").chromium.launch({
    executablePath: which("chromium"),
    args: [
      "--disable-background-networking", "--disable-component-update", "--disable-sync",
      "--disable-quic", "--disable-gpu", "--no-first-run", "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
}

/** Playwright drives only its own build of Firefox, so this one's pages are Puppeteer's. */
export function launchFirefox() {
  return require("puppeteer-core").launch({
    browser: "firefox",
    executablePath: which("firefox-esr"),
    timeout: 2 * TIMEOUT_MS,
    // With this, Firefox aborts rather than connect to another machine.
    env: { ...process.env, MOZ_DISABLE_NONLOCAL_CONNECTIONS: "1", MOZ_CRASHREPORTER_DISABLE: "1" },
    // Puppeteer's own preferences turn off updates, telemetry and safe browsing.
    extraPrefsFirefox: {
      "network.dns.disabled": true,
      "network.trr.mode": 5,
      "network.proxy.type": 0,
      "network.captive-portal-service.enabled": false,
      "network.connectivity-service.enabled": false,
      "services.settings.server": "data:,#remote-settings-dummy/v1",
      "browser.region.network.url": "",
      "dom.push.connection.enabled": false,
      "media.gmp-manager.updateEnabled": false,
    },
  });
}

/** Polls until the condition gives something true, and returns that. */
export async function waitFor(condition) {
  for (const deadline = Date.now() + TIMEOUT_MS; Date.now() < deadline; await sleep(25)) {
    const result = await condition();
    if (result) return result;
  }
  throw new Error(`still false: ${condition}`);
}

class Program {
  constructor(name, args, env) {
    this.child = spawn(resolve(BUILD, "bin", name), args.map(String), {
      env, cwd: env.XDG_RUNTIME_DIR, stdio: ["pipe", "pipe", "ignore"],
    });
    this.ended = once(this.child, "exit");
    this.lines = createInterface(this.child.stdout)[Symbol.asyncIterator]();
  }

  async readLine() {
    const { value, done } = await this.lines.next();
    assert(!done, `${this.child.spawnfile} has ended`);
    return value;
  }

  /** For the puppet: tests/e2e/programs/puppet.c lists the calls. */
  call(command, ...args) {
    const words = args.map((word) =>
      (typeof word === "string" ? `x${Buffer.from(word).toString("hex")}` : word));
    this.child.stdin.write(`${[command, ...words].join(" ")}\n`);
    return this.readLine();
  }

  async kill() {
    this.child.kill("SIGKILL");
    await this.ended;
  }
}

/** A daemon with its own folder and port, with the programs and pages opened for it. */
export class Scene {
  #folder = mkdtempSync(join(tmpdir(), "mm-"));
  #programs = [];
  #contexts = [];
  #browser;
  #daemon;
  #flags = [];
  /** Whatever a page logged as an error, a broken policy included, or asked of another origin. */
  complaints = [];

  constructor(browser) {
    this.#browser = browser;
  }

  /** A second start keeps the port and the token. */
  async start({ token } = {}) {
    if (token) {
      writeFileSync(join(this.#folder, "token"), token, { mode: 0o600 });
      this.#flags = ["--token-file", "token"];
    }
    const address = this.url ? new URL(this.url).host : "127.0.0.1:0";
    this.#daemon = this.spawn("millimond", ["--listen", address, ...this.#flags]);
    this.url = (await this.#daemon.readLine()).replace("listening on ", "");
  }

  get folder() {
    return this.#folder;
  }

  /** Writes a line to each of these paths within the folder. */
  plant(files) {
    for (const [path, line] of Object.entries(files)) {
      mkdirSync(dirname(join(this.#folder, path)), { recursive: true });
      writeFileSync(join(this.#folder, path), `${line}\n`);
    }
  }

  killDaemon() {
    return this.#daemon.kill();
  }

  signalDaemon(signal) {
    this.#daemon.child.kill(signal);
  }

  /** Runs `millimon`, which must succeed, and gives what it printed. */
  async command(...words) {
    const program = this.spawn("millimon", words);
    const lines = [];
    for await (const line of program.lines) lines.push(line);
    assert.deepEqual(await program.ended, [0, null]);
    return lines.join("\n");
  }

  /** Exports a job as a page, ends the daemon, and opens the file. */
  async openSaved(job) {
    const path = join(this.#folder, "saved.html");
    await this.command("export", job, "--format", "html", "--output", path);
    assert(statSync(path).size < 3e6);
    await this.killDaemon();
    return this.open(`file://${path}`);
  }

  /** The name is that of a built program, or an absolute path. */
  spawn(name, args = [], env = {}) {
    const program = new Program(name, args, {
      PATH: process.env.PATH,
      XDG_RUNTIME_DIR: this.#folder,
      MILLIMON_SOCKET: join(this.#folder, "ingest.sock"),
      MILLIMON_STATE_DIR: join(this.#folder, "state"),
      ...env,
    });
    this.#programs.push(program);
    return program;
  }

  async puppet(env) {
    const puppet = this.spawn("puppet", [], env);
    await puppet.readLine();
    await puppet.call("start");
    await puppet.call("flush", TIMEOUT_MS);
    return puppet;
  }

  /** Runs Python that has tests/e2e/wire.py and `connect()`. Connections last as the scene does. */
  async wire(script, input = null) {
    const whole = `import json, os, sys, time; from tests.e2e import wire
connect = lambda: wire.Client(os.environ["MILLIMON_SOCKET"])
given = json.loads(input())
sys.stderr = sys.stdout
${script}
print("done", flush=True); sys.stdin.read()`;
    const python = this.spawn(which("python3"), ["-Bc", whole], { PYTHONPATH: ROOT });
    python.child.stdin.write(`${JSON.stringify(input)}\n`);
    const lines = [];
    while (lines.at(-1) !== "done")
      lines.push(await python.readLine().catch(() => assert.fail(lines.join("\n"))));
  }

  /** Stores benchmark results. */
  publish(...results) {
    return this.wire("for result in given: connect().publish(result)", results);
  }

  /** Builds a source of tests/browser/programs in the folder, and returns the program's path. */
  async compile(compiler, source, ...flags) {
    const program = join(this.#folder, parse(source).name);
    await promisify(execFile)(compiler,
      ["-g", "-O1", join(ROOT, "tests/browser/programs", source), "-o", program, ...flags]);
    return program;
  }

  async json(path) {
    return (await fetch(this.url + path)).json();
  }

  /** The page's `requests` lists the addresses that it has asked for, and `unanswered` holds those
   * still under way, the job list aside. Of Playwright's options, Firefox takes `viewport` and
   * `hasTouch`. */
  async open(address = "/", { prepare, ...options } = {}) {
    const url = new URL(address, this.url);
    const { viewport = { width: 1280, height: 900 }, hasTouch } = options;
    const inFirefox = !this.#browser.newContext;
    const context = await (inFirefox ? this.#browser.createBrowserContext()
      : this.#browser.newContext({ viewport, ...options }));
    this.#contexts.push(context);
    const page = Object.assign(await context.newPage(), { inFirefox });
    if (inFirefox) await page.setViewport({ ...viewport, hasTouch });
    page.setDefaultTimeout(TIMEOUT_MS);
    page.requests = [];
    page.unanswered = new Set();
    for (const end of ["requestfinished", "requestfailed"])
      page.on(end, (request) => page.unanswered.delete(request));
    page.on("request", (request) => {
      page.requests.push(new URL(request.url()));
      if (page.requests.at(-1).pathname !== "/jobs") page.unanswered.add(request);
      const { origin, protocol } = page.requests.at(-1);
      if (origin !== url.origin && protocol !== "data:") this.complaints.push(request.url());
    });
    page.on("pageerror", (error) => this.complaints.push(error.stack));
    page.on("console", (message) => {
      if (message.type() === "error") this.complaints.push(message.text());
    });
    await prepare?.(page);
    await page.goto(url.href);
    return page;
  }

  async close() {
    for (const context of this.#contexts) await context.close();
    for (const program of this.#programs.reverse()) await program.kill();
    rmSync(this.#folder, { recursive: true });
  }
}

// What follows works in both browsers.

/** Waits for the first visible match of a selector that has this text, and gives its handle. */
function find(page, selector, text = "") {
  if (!page.inFirefox)
    return page.locator(selector).filter({ hasText: text, visible: true }).first().elementHandle();
  const { source, flags } = text instanceof RegExp ? text
    : new RegExp(text.replace(/[^\w ]/g, "\\$&").replace(/ +/g, "\\s+"), "i");
  return page.waitForFunction((wanted) => [...document.querySelectorAll(wanted.selector)]
    .find((element) => element.checkVisibility() &&
      new RegExp(wanted.source, wanted.flags).test(element.textContent)),
  { polling: 25 }, { selector, source, flags }).catch((cause) => {
    throw new Error(`${selector} does not show ${text}`, { cause });
  });
}

/** Waits until something within the selector shows this text. */
export async function shows(page, selector, text) {
  if (page.inFirefox) await find(page, selector, text);
  else await page.locator(selector).filter({ hasText: text, visible: true }).first().waitFor();
}

export async function click(page, selector, text = "") {
  if (page.inFirefox) await (await find(page, selector, text)).click();
  else await page.locator(selector).filter({ hasText: text, visible: true }).first().click();
}

/** Scrolls to an element, and gives the points at these shares of its width. */
async function pointsAcross(page, selector, shares, text = "") {
  const { x, y, width, height } = await (await find(page, selector, text)).evaluate((element) => {
    element.scrollIntoView({ block: "center" });
    return element.getBoundingClientRect().toJSON();
  });
  return shares.map((share) => [Math.round(x + width * share), Math.round(y + height / 2)]);
}

/** Drags the mouse across an element, between two shares of its width. */
export async function drag(page, selector, from, to) {
  const [start, end] = await pointsAcross(page, selector, [from, to]);
  await page.mouse.move(...start);
  await page.mouse.down();
  await page.mouse.move(...end, { steps: 3 });
  await page.mouse.up();
}

/** Likewise with a finger, on a page opened with `hasTouch`. */
export async function swipe(page, selector, from, to) {
  const shares = [0, 0.25, 0.5, 0.75, 1].map((step) => from + step * (to - from));
  const [start, ...path] = await pointsAcross(page, selector, shares);
  const finger = page.inFirefox ? page.touchscreen : await chromiumFinger(page);
  await finger.touchStart(...start);
  for (const point of path) await finger.touchMove(...point);
  await finger.touchEnd();
}

/** Playwright's own touchscreen can only tap. */
async function chromiumFinger(page) {
  const session = await page.context().newCDPSession(page);
  return Object.fromEntries(["touchStart", "touchMove", "touchEnd"].map((type) => [type, (x, y) =>
    session.send("Input.dispatchTouchEvent",
      { type, touchPoints: type === "touchEnd" ? [] : [{ x, y }] })]));
}

export async function tap(page, selector, text = "") {
  const [middle] = await pointsAcross(page, selector, [0.5], text);
  await page.touchscreen.tap(...middle);
}

/** Waits until a canvas has pixels of one of the style sheet's colours. */
export function draws(page, selector, colour) {
  return waitFor(() => page.evaluate(([within, name]) => {
    const canvas = document.querySelector(`${within} canvas`);
    if (!canvas?.width || !canvas.height) return false;
    const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`);
    const wanted = hex.match(/\w\w/g).map((pair) => parseInt(pair, 16));
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some((_, at) =>
      at % 4 === 0 && wanted.every((value, channel) => Math.abs(data[at + channel] - value) < 3));
  }, [selector, colour]));
}

/** The texts within a selector that do not fit their boxes. */
export function cutOff(page, selector) {
  return page.evaluate((all) => [...document.querySelectorAll(all)]
    .filter((element) => element.scrollWidth > element.clientWidth + 1)
    .map((element) => element.textContent), selector);
}

/** Fails with what axe-core finds. It is evaluated, since the page's policy refuses a script. */
export async function accessible(page) {
  await page.evaluate(`${readFileSync(require.resolve("axe-core/axe.min.js"), "utf8")};null`);
  const faults = await page.evaluate(async () => {
    const { violations } = await window.axe.run({ preload: false, resultTypes: ["violations"] });
    return violations.flatMap(({ id, help, nodes }) => [
      `${id}: ${help} (${nodes.length})`,
      ...nodes.slice(0, 5).map(({ target, failureSummary }) =>
        `  ${target}: ${failureSummary.split("\n")[1]?.trim()}`),
    ]);
  });
  assert(faults.length === 0, `axe-core found:\n${faults.join("\n")}`);
}

export function overflowsSideways(page) {
  return page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
}
