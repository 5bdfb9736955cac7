"""Random trees of processes with known figures: the report has each, or says that it lacks it.

MILLIMON_TREE_SEEDS=200 makes it a long run.

Tolerances: counts are exact. Memory is within 2%, plus 2.5 MB of its own for each process, and a
peak may be low by 10% and 8 MB. CPU time may be low by 10 ms for each process, and high by what an
exit costs, which a process cannot count itself.
"""

import contextlib
import os
import random

import pytest

from tests.e2e.troupe import BASE_MB, Troupe

SEEDS = range(int(os.environ.get("MILLIMON_TREE_SEEDS", 4)))
SCENES = 6
MOST_PROCESSES, MOST_MB = 5, 160


def possible_steps(troupe, actor, seen):
    """With repeats, for weight. Only those that are `seen` may become orphans."""
    has_room = troupe.levels()["rss"] + max(actor.space.mb, 40) <= MOST_MB
    children = [child for child in troupe.actors if child.parent is actor]
    steps = ["burn", "burn", "exec"] + ["take", "take", "spike"] * 2 * has_room
    steps += ["drop", "write", "write"] * bool(actor.space.blocks)
    steps += ["wait"] * 3 * any(child.ended for child in children)
    steps += ["exit"] * 3 * (actor is not troupe.root and all(child in seen for child in children))
    # Two in one address space have one C library between them.
    if troupe.shares_space(actor) or actor.has_borrowed:
        return steps
    steps += ["thread", "thread", "trait"]
    if len(troupe.living()) < MOST_PROCESSES:
        steps += ["spawn", "share"] * 2 + ["fork"] * 4 * has_room
    return steps


def take_step(troupe, rng, seen):
    actor = rng.choice(troupe.living())
    step = rng.choice(possible_steps(troupe, actor, seen))
    if step == "trait":
        troupe.do(actor, rng.choice(["adopt", "ignore", "hide"]))
    elif step in ("fork", "spawn", "share"):
        troupe.start(actor, step)
    elif step in ("take", "spike"):
        troupe.do(actor, "take", rng.randint(15, 40))
        if step == "spike":
            troupe.do(actor, "drop")
    elif step == "write":
        troupe.do(actor, step, rng.randrange(len(actor.space.blocks)))
    elif step == "wait":
        child = next(each for each in troupe.actors if each.parent is actor and each.ended)
        child.parent = None
        troupe.do(actor, step, child.pid)
    else:
        troupe.do(actor, step, rng.randint(5, 40))


def play_scene(troupe, rng, command):
    # `watch` says of every job that it misses a process which is orphaned before its first sample.
    seen = troupe.actors if command == "run" else list(troupe.actors)
    is_unseen = rng.random() < 0.5
    troupe.steps.append(f"unseen: {is_unseen}")
    with troupe.observer.paused() if is_unseen else contextlib.nullcontext():
        for _ in range(rng.randint(1, 6)):
            take_step(troupe, rng, seen)


def check_levels(troupe):
    found, true = troupe.look(), troupe.levels()
    assert (found["processes"], found["threads"]) == (true["processes"], true["threads"])
    assert troupe.holds(found["rss"], true["rss"]), (found, true)
    if found["pss"] is None:
        assert "null" in troupe.daemon.json("/report")["notices"]["pss"]
    else:
        assert troupe.holds(found["pss"], true["pss"]), (found, true)


def check_report(troupe, report):
    def check(figure, found, least, most, **excuses):
        """A figure may be too low if the notice of one of those topics has those words."""
        is_excused = any(words in report["notices"].get(topic, "")
                         for topic, words in excuses.items())
        print("FIGURE", figure, found >= least, is_excused)
        assert found <= most and (found >= least or is_excused), (figure, report["notices"])

    def check_peak(figure, found_kb, true, processes, **excuses):
        check(figure, (found_kb or 0) / 1024, (true.least_mb - 8) / 1.1,
              true.most_mb * 1.02 + BASE_MB * processes, end="peaks of memory", **excuses)

    count = len(troupe.actors)
    cpu_s = sum(actor.cpu_s for actor in troupe.actors)
    exits_s = sum(0.005 + 0.00025 * actor.peak.most_mb for actor in troupe.actors)
    check("cpu", report["cpu_s"], cpu_s - 0.01 * count, cpu_s + exits_s,
          end="CPU time", children="SIGCHLD")
    check_peak("rss", report["peak"]["rss_kb"], troupe.peak_rss, count, peak="peak rss")
    check_peak("pss", report["peak"]["pss_kb"], troupe.peak_pss, count,
               peak="peaks of", pss="null")
    for process in report["processes"]:
        actor = next(actor for actor in troupe.actors if actor.pid == process["pid"])
        if not actor.has_borrowed:
            check_peak("own rss", process["peak"]["rss_kb"], actor.peak, 1, peak="peak")


@pytest.mark.parametrize("seed", SEEDS)
def test_each_figure_is_right_or_has_a_notice(ordinary, seed):
    rng = random.Random(2 * seed + ordinary.has_perf)
    command = ("run", "watch")[seed % 2]
    with Troupe(ordinary, command) as troupe:
        troupe.callback(lambda: print(command, *troupe.steps, sep="\n"))
        troupe.look()
        for _ in range(SCENES):
            play_scene(troupe, rng, command)
            check_levels(troupe)
        play_scene(troupe, rng, command)
        check_report(troupe, troupe.finish())
