"""millimon profile, with llvm-profdata as the judge of merging."""

import os
import random
import resource
import shutil
import string
import subprocess
from pathlib import Path

import pytest

from tests.e2e.command import PROGRAM
from tests.e2e.harness import BUILD, ROOT, TIMEOUT_S
from tests.e2e.profile_text import LLVM_PROFDATA, Shape, random_profile

REFERENCE = Path(os.environ.get("MILLIMON_SHARED_DATA", ROOT.parent / "shared/data")) / "llvm"
MOST = 2**64 - 1
PLAIN = b"main:100:1\n 1: 60 b:40 a:20\n 2.1: step:40\n  3: 40\n !Attributes: 1\nidle:25:5\n"

needs_llvm = pytest.mark.skipif(not shutil.which(LLVM_PROFDATA), reason=f"no {LLVM_PROFDATA}")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a").write_bytes(PLAIN)


def profile(*arguments, status=0, text=b"", **options):
    result = subprocess.run([PROGRAM, "profile", *arguments], input=text, capture_output=True,
                            env={**os.environ, "LC_ALL": "C.UTF-8"}, timeout=TIMEOUT_S, **options)
    assert result.returncode == status, result.stderr
    assert all(line.startswith(b"millimon: ") for line in result.stderr.splitlines()), result.stderr
    return result


def merge_like_llvm(*inputs):
    theirs = subprocess.run([LLVM_PROFDATA, "merge", "--sample", "--text", *inputs, "-o", "-"],
                            capture_output=True, timeout=TIMEOUT_S)
    ours = profile("merge", *inputs, status=theirs.returncode)
    assert ours.stdout == theirs.stdout
    assert bool(ours.stderr) == bool(theirs.stderr)
    return ours


@needs_llvm
@pytest.mark.skipif(not REFERENCE.is_dir(), reason=f"no reference files in {REFERENCE}")
def test_reference_files_merge_as_in_llvm():
    files = sorted(REFERENCE.iterdir())
    for file in files:
        assert merge_like_llvm(file).stdout
        assert merge_like_llvm(f"--weighted-input=3,{file}", file).stdout
    plain = [file for file in files if not file.name.startswith(("cs-", "pseudo-probe"))]
    assert merge_like_llvm(*(f"--weighted-input={n},{f}" for n, f in enumerate(plain, 1))).stdout
    for other in set(files) - set(plain):
        assert b"unlike the other inputs" in merge_like_llvm(plain[0], other).stderr


@needs_llvm
@pytest.mark.parametrize("seed", range(32))
def test_random_profiles_merge_as_in_llvm(seed):
    rng = random.Random(seed)
    shape = Shape(contexts=bool(seed & 1), checksums=bool(seed & 2), huge=bool(seed & 4))
    inputs = []
    for name in "abcd"[:rng.randint(2, 4)]:
        Path(name).write_bytes(random_profile(rng, shape, functions=30).encode())
        weight = rng.choice([0, 1, 3, 1000, MOST if shape.huge else 7])
        inputs.append(f"--weighted-input={weight},{name}" if weight else name)
    assert merge_like_llvm(*inputs).stdout


@pytest.mark.parametrize("text", [
    PLAIN.replace(b"\n", b"\r\n"), PLAIN.replace(b"\n", b" \t\n"), PLAIN.rstrip(),
    b"\n" + PLAIN.replace(b"\n", b"\n\n  \n\t# note\n"), b"\xef\xbb\xbf" + PLAIN,
    PLAIN.replace(b"idle", b"\xef\xbb\xbfidle"), PLAIN.replace(b": ", b":  "),
])
def test_what_editors_add_is_harmless(text):
    assert profile("merge", "-", text=text).stdout == PLAIN


@pytest.mark.parametrize("text, line, cause", [
    ("f:1\n", 1, 'expected NAME:TOTAL:HEAD, or an indented line: "f:1"'),
    ("\n# note\n 1: 1\n", 3, "before any NAME"),
    ("f:1:-1\n", 1, "expected NAME"),
    (f"f:{MOST + 1}:0\n", 1, "too large"),
    ("f:1:1\n\t1: 1\n", 2, "a tab"),
    ("f:1:1\n 1:1\n", 2, "expected OFFSET"),
    ("f:1:1\n 65536: 1\n", 2, "above 65535"),
    ("f:1:1\n 1.4294967296: 1\n", 2, "too large"),
    ("f:1:1\n 1: -1\n", 2, "expected COUNT"),
    ("f:1:1\n 1: 1,000\n", 2, "whole COUNT"),
    ("f:1:1\n 1: 1 g\n", 2, "TARGET:COUNT"),
    ("f:1:1\n 1: 1 g:1\th:1\n", 2, "between spaces"),
    (f"f:1:1\n 1: {MOST}\n 1: 1\n", 3, "passes 2^64-1"),
    ("f:1:1\n !Colour: 1\n", 2, "expected !CFGChecksum"),
    ("f:1:1\n !Attributes: 1\n 1: 1\n", 3, "must come last"),
    ("[f]:1:1\ng:1:1\n", 2, "are mixed"),
    ("[f:1:1\n", 1, "closing ]"),
    ("f:1:1\rg:1:1\r", 1, "carriage return"),
    ("f\0:\0", 1, "UTF-16"),
    ("\x1b[2J\n", 1, r'"\x1b[2J"'),
])
def test_a_bad_line_is_named(text, line, cause):
    Path("bad").write_bytes(text.encode())
    complaint = profile("merge", "a", "bad", "-o", "a", status=1).stderr.decode()
    assert complaint.startswith(f"millimon: bad:{line}: ") and cause in complaint
    assert Path("a").read_bytes() == PLAIN


@pytest.mark.parametrize("arguments, status, complaint", [
    ([], 2, "needs merge or show"),
    (["merge"], 2, "at least one FILE"),
    (["show", "a", "a"], 2, "one FILE"),
    (["show", "a", "-o", "b"], 2, "belong to merge"),
    *((["merge", f"--weighted-input={value}"], 2, "W,FILE")
      for value in ["a", "0,a", "-1,a", "1.5,a", "2,", f"{MOST + 1},a"]),
    (["show", "absent"], 1, "absent: No such file"),
    (["show", "."], 1, "Is a directory"),
    (["show", "-"], 1, "standard input: the profile has no functions"),
    (["merge", "a", "-o", "absent/b"], 1, "absent/b: No such file"),
])
def test_mistakes_are_explained(arguments, status, complaint):
    assert complaint in profile(*arguments, status=status).stderr.decode()


def test_saturation_is_a_warning():
    result = profile("merge", "--weighted-input=2,-", text=f"f:{MOST}:1\ng:1:1\n".encode())
    assert result.stdout.decode() == f"f:{MOST}:2\ng:2:2\n"
    assert result.stderr.count(b"\n") == 1 and b"f: a count saturated" in result.stderr


def test_the_output_may_be_an_input():
    doubled = profile("merge", "--weighted-input=2,a").stdout
    Path("a").chmod(0o640)
    Path("link").symlink_to("a")
    with open("a", "rb") as reader:
        profile("merge", "a", "link", "-o", "link")
        assert reader.read() == PLAIN
    assert Path("a").read_bytes() == doubled and Path("a").stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir()) == ["a", "link"] and Path("link").is_symlink()


def test_a_failed_write_leaves_the_old_output():
    result = profile("merge", "a", "a", "-o", "a", status=1,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)))
    assert b"cannot write to a: File too large" in result.stderr
    assert os.listdir() == ["a"] and Path("a").read_bytes() == PLAIN


def test_wide_functions_take_linear_time():
    """Scanning these lists for each addition would run into the timeout."""
    numbers = range(150_000)
    text = "".join(["f:1:1\n 0: 1", *(f" t{n:06}:1" for n in numbers), "\n",
                    *(f" 1.{n + 1}: 1\n" for n in numbers)]).encode()
    assert profile("merge", "-", text=text).stdout == text


def test_show_ranks_functions_lines_and_targets():
    assert profile("show", "a").stdout.decode() == """\
125 samples in 2 functions

Hottest functions (2 of 2)
  SAMPLES   SHARE  ENTRIES  FUNCTION
      100   80.0%        1  main
       25   20.0%        5  idle

Hottest lines (2 of 2)
  SAMPLES   SHARE  FUNCTION+LINES BELOW ITS DECLARATION
       60   60.0%  main+1
       40   40.0%  step+3 inlined in main+2.1

Hottest call targets (2 of 2)
    CALLS   SHARE  TARGET
       40   66.7%  b from main+1
       20   33.3%  a from main+1
"""


def test_show_demangles_names_unless_they_would_take_gigabytes():
    # Each pair holds the one before twice.
    doubling = "_Z1f1PIiiE" + "".join(f"S_IS{n}_S{n}_E" for n in "0123456789ABCDEFGHIJKLMNOPQRSTUV")
    text = f"_Z4mainv:9:1\n 1: 9 _ZN4Grid5relaxEi:9\nf:8:1\n_Zbad:7:1\n{doubling}:6:1\n"
    shown = profile("show", "-", text=text.encode()).stdout.decode()
    assert [line.split()[-1] for line in shown.splitlines()[4:8]] == [
        "main()", "f", "_Zbad", doubling[:97] + "..."]
    assert "Grid::relax(int) from main()+1" in shown


def shown_name(name):
    row = profile("show", "-", text=f"{name}:9:1\n".encode()).stdout.decode().splitlines()[4]
    return row.rsplit("  ", 1)[1]


@pytest.mark.parametrize("name, shown", [
    ("__heat_MOD_diffuse", "heat::diffuse"), ("_QMheatPdiffuse", "heat::diffuse"),
    ("heat_mp_diffuse_", "heat::diffuse"), ("big_mp_add", "big_mp_add"),
    ("__heat_MOD_", "__heat_MOD_"), ("__SSL_MOD_exp", "__SSL_MOD_exp")])
def test_show_demangles_fortran(name, shown):
    assert shown_name(name) == shown


def test_show_demangles_rust_unless_it_would_take_gigabytes():
    if "HAVE_LIBIBERTY" not in (BUILD / "build.ninja").read_text():
        pytest.skip("built without libiberty")
    assert shown_name("_ZN4heat13Grid$LT$T$GT$5relax17h0123456789abcdefE") == "heat::Grid<T>::relax"
    assert shown_name("_RINvCs1234_4heat5relaxdE") == "heat::relax::<f64>"
    # Each tuple holds the next one, and then a reference to where that starts.
    digits = string.digits + string.ascii_letters
    doubling = "_RINvC1a1f" + "T" * 40 + "u" + "".join(
        f"B{digits[n]}_E" for n in range(47, 7, -1)) + "E"
    assert shown_name("_RINvC1a1fTTuB9_EB8_EE") == "a::f::<(((), ()), ((), ()))>"
    assert shown_name(doubling) == doubling[:97] + "..."


def test_show_demangles_names_of_up_to_1024_bytes():
    fits, too_long = ("_Z1f" + "i" * count for count in (1020, 1021))
    text = f"{fits}:9:1\n{too_long}:8:1\n"
    lines = profile("show", "-", text=text.encode()).stdout.decode().splitlines()
    assert lines[4].endswith(" f(...)") and lines[5].endswith(too_long[:97] + "...")


def test_show_keeps_the_hottest_and_escapes_names():
    text = "\x1b[2Jf:1:1\n" + "".join(f" {n}: {n * 37 % 100}\n" for n in range(100))
    shown = profile("show", "--limit", "2", "-", text=text.encode()).stdout.decode()
    assert "\x1b" not in shown and "(2 of 100)" in shown
    assert [line.split()[::2] for line in shown.splitlines()[-2:]] == [
        ["99", r"\x1b[2Jf+27"], ["98", r"\x1b[2Jf+54"]]
