// Jobs for tests to look at. Each function makes one in a Scene, and returns its name.
import { join } from "node:path";
import { BUILD, MILLIMON, waitFor } from "./harness.js";

export const built = (name) => join(BUILD, "bin", name);

async function stored(scene, name) {
  await waitFor(async () => (await scene.json(`/report?job=${name}`)).job?.end_ms);
  return name;
}

function start(scene, name, words, env) {
  return scene.spawn("millimon", ["run", "--quiet", "--name", name, ...words], env);
}

async function run(scene, name, words, env) {
  const program = start(scene, name, words, env);
  program.child.stdin.end();
  await program.ended;
  return stored(scene, name);
}

/** CPU and heap profiles, with std::map and std::sort under fill_index and sort_names. */
export async function stlProgram(scene, name = "containers") {
  return run(scene, name, ["--diagnose", await scene.compile("g++", "containers.cpp")]);
}

/** Rank 0 waits for rank 1. They talk over shared memory and loopback alone. */
export function mpiRanks(scene, name = "ranks") {
  const settings = {
    plm: "isolated", ras: "^slurm", pml: "ob1", btl: "self,vader", osc: "sm",
    oob_tcp_if_include: "lo", mpi_yield_when_idle: 1, btl_vader_single_copy_mechanism: "none",
  };
  return run(scene, name, ["--diagnose", "--", "mpirun.openmpi", "--allow-run-as-root",
    "--oversubscribe", "--bind-to", "none", "-n", 2,
    ...Object.entries(settings).flatMap((setting) => ["--mca", ...setting]),
    built("imbalance_plain"), 8, 1], { TMPDIR: scene.folder });
}

/** Killed at a limit of 100 MiB, as planted cgroup files tell it. */
export async function oomKill(scene, name = "hungry") {
  scene.plant({
    "proc/self/cgroup": "0::/job",
    "proc/self/mountinfo": "4 3 0:2 / /groups rw - cgroup2 cgroup2 rw",
    "groups/job/memory.max": 100 << 20,
    "groups/job/memory.current": 99 << 20,
    "groups/job/memory.stat": "inactive_file 0\nactive_file 0",
    "groups/job/memory.events": "oom_kill 0",
  });
  const job = start(scene, name, ["sh", "-c", "read x; kill -9 $$"],
    { MILLIMON_CGROUP_ROOT: scene.folder });
  await waitFor(async () => (await scene.json(`/report?job=${name}`)).cgroup?.limit_kb);
  scene.plant({ "groups/job/memory.events": "oom_kill 1" });
  job.child.stdin.end();
  await job.ended;
  return stored(scene, name);
}

/** Uninstrumented, and busy for half a second of CPU time. */
export function polledJob(scene, name = "polled") {
  return run(scene, name, ["perl", "-e", "do { 1 for 1..1e5 } until times > 0.5"],
    { MILLIMON_CPU_METHOD: "polling" });
}

/** Has run for 90 minutes, and stays running, though it sends no more. Its phases are "read" (10
 * minutes in the region "parse") and "solve" (in "step" and "exchange"), with a mark at 1 hour. */
export async function oldJob(scene, name = "old") {
  await scene.wire(`
MINUTE = 60 * wire.SECOND
start_ms = wire.now_ms() - 90 * 60000
start = start_ms * wire.MS
regions = ["parse", "step", "exchange"]
frames = [wire.hello(given, start_ns=start, sources=[wire.Source.REGIONS]),
          wire.define(wire.Type.THREAD, 0, "main", os.getpid()),
          *(wire.define(wire.Type.REGION, *each) for each in enumerate(regions, 1)),
          wire.phase(1, "read", start), wire.phase(2, "solve", start + 10 * MINUTE),
          wire.mark("checkpoint", start + 60 * MINUTE)]
for minute in range(90):
    at_ms = start_ms + minute * 60000
    parts = {1: MINUTE // 2} if minute < 10 else {2: MINUTE * 7 // 10, 3: MINUTE // 5}
    frames += [wire.busy(at_ms, [(sum(parts.values()), MINUTE)], 60000, thread=0),
               wire.usage(at_ms * wire.MS, rss_kb=50000, threads=1, user_ns=minute * MINUTE)]
    for region, ns in parts.items():
        frames += [wire.trace([region], ns), wire.region_slice(region, at_ms, ns, 60000)]
client = connect()
client.flush(*frames)`, name);
  return name;
}

/** 30 events of event › track › fit. Numbers 7 and 21 are slow, in event › track › retry. */
export async function slowEvents(scene, name = "uneven") {
  const puppet = await scene.puppet({ MILLIMON_JOB: name });
  // The others are brief and sent at once, so that a wait for a CPU hardly ever falls in one.
  const calls = Array.from({ length: 30 }, (_, number) => [
    ["event", number], ["begin", "event"], ["begin", "track"], ["span", "fit", 2e4],
    ...(number % 14 === 7 ? [["span", "retry", 200e6]] : []),
    ["end", "track"], ["span", "write", 1e4], ["end", "event"],
  ]);
  puppet.child.stdin.cork();
  const answers = calls.flat().map((call) => puppet.call(...call));
  puppet.child.stdin.end();
  await Promise.all(answers);
  return stored(scene, name);
}

/** The script's phases are "prepare", "compute" and "publish". In "compute" runs particles. */
export function nestedPhases(scene, name = "script") {
  const script = `"$0" phase prepare; sleep 0.2
    "$0" phase compute; "$1" --seconds 0.5 --threads 1
    "$0" phase publish; sleep 0.2`;
  return run(scene, name, ["sh", "-c", script, MILLIMON, built("particles")]);
}

/** The shell exits with 0, though its child crashed at event 9, in outer › inner. */
export async function crashBehindTee(scene, name = "piped") {
  const script = 'ulimit -c 0; "$0" 5 | tee log';
  const job = start(scene, name, ["--diagnose", "sh", "-c", script, built("crash")]);
  await waitFor(async () => (await scene.json(`/report?job=${name}`)).processes
    ?.some(({ events }) => events.count > 0));
  job.child.stdin.end("\n");
  await job.ended;
  return stored(scene, name);
}

/** Grew by 1 MiB a second for five minutes, with no events. */
export async function leakWithoutEvents(scene, name = "rising") {
  await scene.wire(`
start = time.monotonic_ns() - 300 * wire.SECOND
connect().flush(wire.hello(given, start_ns=start, observer=True),
                *(wire.usage(start + s * wire.SECOND, rss_kb=9000 + 1024 * s) for s in range(301)),
                wire.exited())`, name);
  return stored(scene, name);
}

/** Most of its CPU time is in children too brief to be listed: see verdicts.unlisted_cpu_s. */
export function briefProcesses(scene, name = "brief") {
  const script = "for i in $(seq 60); do head -c 2M /dev/zero | sha1sum; done >/dev/null";
  return run(scene, name, ["sh", "-c", script]);
}

/** From "before" to "after", fit grows, write shrinks and read hardly changes. */
export async function sampledPair(scene) {
  await scene.wire(`
for name, fit_s in ("before", 2), ("after", 6):
    end = time.monotonic_ns()
    start = end - (fit_s + 3) * wire.SECOND
    samples = {"fit": 100 * fit_s, "read": 200 + fit_s, "write": 160 - 20 * fit_s}
    connect().flush(wire.hello(name, start_ns=start), wire.define(wire.Type.REGION, 1, "fitting"),
                    wire.span(1, fit_s * wire.SECOND),
                    wire.usage(end, user_ns=sum(samples.values()) * 10**7, system_ns=0,
                               rss_kb=4096),
                    *(wire.sample(wire.call("main"), wire.call(function), weight=count)
                      for function, count in samples.items()),
                    wire.exited(time_ns=end))`);
}
