import pytest

pytest.register_assert_rewrite("tests.e2e.harness")

from tests.e2e.harness import Daemon  # noqa: E402


@pytest.fixture
def unstarted():
    """A daemon that the test starts, or not. One left running must exit cleanly on SIGTERM."""
    with Daemon() as daemon:
        yield daemon


@pytest.fixture
def daemon(unstarted):
    return unstarted.start()
