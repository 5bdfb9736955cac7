"""Finds libmillimon, and starts it in the right job."""

import atexit
import contextlib
import ctypes
import hashlib
import multiprocessing
import os
import sys
from pathlib import Path
from typing import Optional

_SONAME = "libmillimon.so.0"
_RANDOM_AUTHKEY_BYTES = 32
_PF_FORKNOEXEC = 0x40
_BATCH_JOB_VARIABLES = "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"


def _load() -> ctypes.CDLL:
    # Two copies in one process would each have their own idea of the open regions.
    with contextlib.suppress(OSError):
        return ctypes.CDLL(_SONAME, mode=os.RTLD_NOLOAD)
    bundled = next(Path(__file__).parent.glob("_libmillimon*.so"), _SONAME)
    try:
        return ctypes.CDLL(str(bundled))
    except OSError as error:
        raise ImportError(f"{error}; `pip install ./client-lib/python` builds it in") from error


_blocking = _load()
flush = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(("millimon_flush", _blocking))

# The rest keep the GIL: winning it back from a busy thread takes far longer than they do.
_quick = ctypes.PyDLL(_blocking._name, handle=_blocking._handle)
_start = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(("millimon_start", _quick))
region_define = ctypes.PYFUNCTYPE(ctypes.c_uint32, ctypes.c_char_p, ctypes.c_uint)(
    ("millimon_region_define", _quick))
begin = ctypes.PYFUNCTYPE(None, ctypes.c_uint32)(("millimon_begin", _quick))
end = ctypes.PYFUNCTYPE(None, ctypes.c_uint32)(("millimon_end", _quick))
idle_begin = ctypes.PYFUNCTYPE(None)(("millimon_idle_begin", _quick))
idle_end = ctypes.PYFUNCTYPE(None)(("millimon_idle_end", _quick))
event = ctypes.PYFUNCTYPE(None, ctypes.c_uint64)(("millimon_event", _quick))
stat_set = ctypes.PYFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64)(("millimon_stat_set", _quick))
phase = ctypes.PYFUNCTYPE(None, ctypes.c_char_p)(("millimon_phase", _quick))
mark = ctypes.PYFUNCTYPE(None, ctypes.c_char_p)(("millimon_mark", _quick))


class _Options(ctypes.Structure):
    """The start of millimon_options. The library takes the missing fields as zero."""

    _fields_ = [("size", ctypes.c_size_t), ("job_name", ctypes.c_char_p)]


def encode(name: str) -> bytes:
    """Spells out what a C string of UTF-8 cannot hold, so that different names stay different."""
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, not {type(name).__name__}")
    return name.replace("\0", "\\x00").encode("utf-8", "backslashreplace")


def _is_main_process() -> bool:
    # While a spawned worker imports the main module, only its name gives it away.
    if multiprocessing.parent_process() or multiprocessing.current_process().name != "MainProcess":
        return False
    # Only the kernel knows of an os.fork that came before this module's import.
    try:
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
    except OSError:
        return False
    return not flags & _PF_FORKNOEXEC


def _has_family() -> bool:
    """That of a `millimon run`, unless this is a batch job that was submitted from under it."""
    job = next(filter(None, map(os.getenv, _BATCH_JOB_VARIABLES)), None)
    return "MILLIMON_FAMILY" in os.environ and job in (None, os.getenv("MILLIMON_FAMILY_JOB", job))


def _set_variables(variables: dict[str, Optional[str]]) -> None:
    for name, value in variables.items():
        if value is None:
            os.unsetenv(name)
        else:
            os.putenv(name, value)


def _family_variables() -> dict[str, Optional[str]]:
    """Names the family after multiprocessing's random key, which every start method hands down.

    A variable left in the environment would also reach what is no part of this job, such as the
    batch jobs that the program submits.
    """
    key = multiprocessing.current_process().authkey
    # A key that the program chose is not unique.
    if _has_family() or len(key) != _RANDOM_AUTHKEY_BYTES:
        return {}
    variables = {"MILLIMON_FAMILY": hashlib.sha256(b"millimon" + key).hexdigest()[:32],
                 "MILLIMON_FAMILY_JOB": None}
    if _is_main_process():
        variables["MILLIMON_FOUNDER"] = str(os.getpid())
    return variables


_started = False  # in this process
_configured = False  # in this process or one that it was forked from, whose options then hold


def start() -> None:
    """Comes before each call that records, since the library reads the environment only once."""
    global _started, _configured
    if _started:
        return
    script = os.path.basename(sys.argv[0]) if sys.argv and sys.argv[0][:1] != "-" else ""
    options = _Options(ctypes.sizeof(_Options), encode(script))
    variables = _family_variables()
    try:
        _set_variables(variables)
        _start(None if _configured else ctypes.byref(options))
    finally:
        _set_variables({name: os.getenv(name) for name in variables})
    _started = _configured = True


def _after_fork() -> None:
    global _started
    _started = False


def _join_workers() -> None:
    """A pool terminates its workers, so a job with only them in it would seem to have died."""
    # Every start method imports this module for its first worker.
    if not _started and "multiprocessing.popen_fork" in sys.modules and _is_main_process():
        start()


atexit.register(_join_workers)
os.register_at_fork(after_in_child=_after_fork)
