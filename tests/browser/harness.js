// Runs the real daemon, programs that report to it, and a browser that reaches loopback only.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const BUILD = resolve(process.env.MILLIMON_BUILD ?? join(ROOT, "build/release"));
export const MILLIMON = join(BUILD, "bin/millimon");
// Only a failing test waits this long, so it can be generous to a loaded machine.
const TIMEOUT_MS = 30000;

export function launchBrowser() {
  const { chromium } = createRequire(join(ROOT, "daemon/web/"))("playwright-core");
  return chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: [
      "--disable-background-networking", "--disable-component-update", "--disable-sync",
      "--disable-quic", "--disable-gpu", "--no-first-run", "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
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
    this.child = spawn(join(BUILD, "bin", name), args.map(String), {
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

  /** Stores benchmark results, through the protocol's Python client. */
  async publish(...results) {
    const script = `import json, sys; from tests.e2e import wire
for result in json.load(sys.stdin): wire.Client(sys.argv[1]).publish(result)`;
    const python = spawn("python3", ["-c", script, join(this.#folder, "ingest.sock")], {
      cwd: ROOT, stdio: ["pipe", "ignore", "inherit"],
    });
    python.stdin.end(JSON.stringify(results));
    assert.deepEqual(await once(python, "exit"), [0, null]);
  }

  async json(path) {
    return (await fetch(this.url + path)).json();
  }

  /** The page's `requests` lists the addresses that it has asked for. */
  async open(address = "/", { prepare, ...options } = {}) {
    const url = new URL(address, this.url);
    const context = await this.#browser.newContext({
      viewport: { width: 1280, height: 900 }, ...options,
    });
    this.#contexts.push(context);
    const page = await context.newPage();
    page.setDefaultTimeout(TIMEOUT_MS);
    page.requests = [];
    page.on("request", (request) => {
      page.requests.push(new URL(request.url()));
      if (page.requests.at(-1).origin !== url.origin) this.complaints.push(request.url());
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

/** Waits until something within the selector shows this text. */
export function shows(page, selector, text) {
  return page.locator(selector).filter({ hasText: text, visible: true }).first().waitFor();
}

/** Waits until a canvas has pixels of one of the style sheet's colours. */
export function draws(page, selector, colour) {
  return waitFor(() => page.locator(`${selector} canvas`).first().evaluate((canvas, name) => {
    const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`);
    const wanted = hex.match(/\w\w/g).map((pair) => parseInt(pair, 16));
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some((_, at) =>
      at % 4 === 0 && wanted.every((value, channel) => Math.abs(data[at + channel] - value) < 3));
  }, colour));
}

export function overflowsSideways(page) {
  return page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
}
