"""Quick signs that `./dev test rhel8` or `aarch64` would fail, and how CMake finds libraries."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.e2e.harness import BUILD, ROOT
from tests.e2e.installed import run, sanitized

pytestmark = pytest.mark.skipif(sanitized(), reason="the release variant covers this")

SOURCES = [path for folder in ("cli", "client-lib", "common", "daemon", "proto")
           for path in (ROOT / folder).rglob("*.[ch]") if "node_modules" not in path.parts]
HEADERS = {"libcjson": "cJSON.h", "libcurl": "curl.h", "libmicrohttpd": "microhttpd.h",
           "sqlite3": "sqlite3.h", "libuv": "uv.h", "libxxhash": "xxhash.h", "gnutls": "gnutls.h",
           "libdw": "libdw.h", "zlib": "zlib.h", "libzstd": "zstd.h"}


def found(pattern):
    return {match for path in SOURCES for match in re.findall(pattern, path.read_text())}


def test_glibc_2_28_has_every_function():
    """A later glibc keeps each old version of a function beside the one that it links to."""
    def names(*files, new):
        rows = re.findall(r"GLIBC_2\.(\d+)\S*\s+(\w+)$", run("objdump", "-T", *files), re.MULTILINE)
        return {name for minor, name in rows if (int(minor) > 28) == new}

    glibc = [run("cc", f"-print-file-name={name}").strip() for name in ("libc.so.6", "libm.so.6")]
    used = names(*BUILD.glob("bin/*millimon*"), BUILD / "client-lib/libmillimon.so", new=True)
    # The headers turn these into other calls, or other calls into these.
    renamed = re.compile(r"[fl]?stat(at)?(64)?|__isoc23_\w+")
    assert {name for name in used if not renamed.fullmatch(name)} <= names(*glibc, new=False)


def test_a_system_call_after_linux_4_18_has_its_number_defined():
    macros = run("cc", "-dM", "-E", "-include", "sys/syscall.h", "-x", "c", os.devnull)
    numbers = {name: int(number) for name, number in re.findall(r"__NR_(\w+) (\d+)", macros)}
    later = {name for name in found(r"\bSYS_(\w+)") if numbers.get(name, 0) > numbers["rseq"]}
    assert later == found(r"#ifndef SYS_(\w+)")


def test_the_oldest_libraries_have_every_function():
    known = set((ROOT / "tests/e2e/fixtures/old-functions.txt").read_text().split())
    used = found(r"\b((?:MHD|curl|sqlite3|uv)_[a-z0-9_]+)\(")
    assert used and used - known == set(), "list it there if the least version has it"


def test_the_statements_suit_sqlite_3_26():
    later = (r"sqlite_schema|ON CONFLICT DO|RETURNING|VACUUM INTO|(DROP|GENERATED) \w+|STRICT"
             r"|NULLS (FIRST|LAST)|FILTER \(|(RIGHT|FULL) JOIN|DISTINCT FROM|MATERIALIZED"
             r"|_check\([a-z]|\b(iif|unixepoch|format|concat|octet_length)\(")
    texts = [text for path in (ROOT / "daemon/store").glob("*.c")
             for text in re.findall(r'"(.*)"', path.read_text())]
    assert texts and [text for text in texts if re.search(later, text)] == []


@pytest.mark.skipif(not Path("/usr/aarch64-linux-gnu/include").is_dir(),
                    reason="needs libc6-dev-arm64-cross")
def test_the_library_compiles_for_aarch64(tmp_path):
    sources = [path for folder in ("client-lib/src", "client-lib/preload", "proto/sender")
               for path in (ROOT / folder).rglob("*.c")]
    subprocess.run(["clang-14", "--target=aarch64-linux-gnu", "-Werror", "-c", f"-I{ROOT}",
                    "-isystem", "/usr/aarch64-linux-gnu/include", "-D_GNU_SOURCE",
                    '-DMILLIMON_VERSION_STRING=""', *sources], cwd=tmp_path, check=True)


def configure(folder, **versions):
    """Each library gets a prefix of its own, which holds at most its header."""
    for name, header in (HEADERS | {"uthash": "uthash.h"}).items():
        (folder / name / "include").mkdir(parents=True)
        version = versions.get(name, "99.0.0")
        if version is None:
            continue
        (folder / f"{name}.pc").write_text(f"Name: {name}\nDescription:\nVersion: {version}\n"
                                           f"Cflags: -I{folder / name}/include\n")
        (folder / name / "include" / header).write_text(
            f"#define UTHASH_VERSION {version}\n" + "".join(
                f"#define XXH_VERSION_{part} {number}\n"
                for part, number in zip(("MAJOR", "MINOR", "RELEASE"), version.split("."))))
    for packages in BUILD.glob("daemon/web/packages-*"):  # so that npm is not asked again
        shutil.copytree(packages, folder / "build" / packages.relative_to(BUILD))
    done = subprocess.run(
        ["cmake", "-S", ROOT, "-B", folder / "build", "-G", "Ninja", "-DMILLIMON_MPI=OFF",
         "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", f"-DCMAKE_PREFIX_PATH={folder}/uthash"],
        env=os.environ | {"PKG_CONFIG_LIBDIR": str(folder), "PKG_CONFIG_PATH": ""},
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300)
    return done.returncode, " ".join(done.stdout.split())


def test_each_file_finds_its_libraries_under_any_prefix(tmp_path):
    status, said = configure(tmp_path)
    assert status == 0, said
    listing = run("ninja", "-C", BUILD, "-t", "deps")
    read = dict(re.findall(r"^(\S+): #deps.*\n((?: .*\n)*)", listing, re.MULTILINE))
    needs = [(name, entry["file"], entry["command"])
             for entry in json.loads((tmp_path / "build/compile_commands.json").read_text())
             for name, header in (HEADERS | {"uthash": "uthash.h"}).items()
             if re.search(rf"include/(\S+/)?{header}\n",
                          read.get(re.search(r" -o (\S+)", entry["command"])[1], ""))]
    assert {name for name, _, _ in needs} == {*HEADERS, "uthash"}
    assert [(name, file) for name, file, command in needs
            if f"{tmp_path / name}/include" not in command] == []


def test_each_library_that_is_old_or_missing_is_named(tmp_path):
    status, said = configure(tmp_path, sqlite3="3.7.17", libxxhash="0.7.4", uthash="1.9.9",
                             libuv=None, libdw="0.170")
    assert status != 0
    for sentence in ("needs sqlite3 3.26 or later, and the one found is 3.7.17.",
                     "needs xxhash 0.8.0 or later, and the one found is 0.7.4.",
                     "needs uthash 2.0.2 or later, and the one found is 1.9.9.",
                     "needs libuv 1.41 or later, and it was not found.",
                     "Leaving out millimon run --sample: that needs libdw 0.176 or later"):
        assert sentence in said
    assert said.count("CMake Error") == 4
