import os
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.e2e.harness", "tests.e2e.kills", "tests.e2e.old_history")

from tests.e2e.diagnosing import faults  # noqa: E402, F401
from tests.e2e.exporting import known  # noqa: E402, F401
from tests.e2e.harness import BUILD, Daemon  # noqa: E402
from tests.e2e.ordinary import OrdinaryDaemon, copy_build  # noqa: E402


@pytest.fixture
def unstarted():
    """A daemon that the test starts, or not. One left running must exit cleanly on SIGTERM."""
    with Daemon() as daemon:
        yield daemon


@pytest.fixture
def daemon(unstarted):
    return unstarted.start()


@pytest.fixture(scope="session")
def reachable_build():
    if os.geteuid() != 0:
        yield BUILD
        return
    with tempfile.TemporaryDirectory(prefix="mm-build-") as folder:
        yield copy_build(Path(folder))


@pytest.fixture(params=["perf", "no perf"])
def ordinary_unstarted(request, reachable_build):
    with OrdinaryDaemon(reachable_build, has_perf=request.param == "perf") as daemon:
        yield daemon


@pytest.fixture
def ordinary(ordinary_unstarted):
    """Like `daemon`, for a user who is not root: once with perf events, and once without."""
    return ordinary_unstarted.start()
