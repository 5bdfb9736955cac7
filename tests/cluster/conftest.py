"""One machine serves all scenarios. Each has its own users, and can also run alone."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.cluster.machine", "tests.cluster.node")

from tests.cluster.node import Node  # noqa: E402


@pytest.fixture(scope="session")
def booted(tmp_path_factory):
    if "MILLIMON_CLUSTER" not in os.environ:
        pytest.skip("needs the image that ./dev test cluster makes")
    node = Node(Path(os.environ["MILLIMON_CLUSTER"]), tmp_path_factory.mktemp("node"))
    try:
        node.boot()
        node.copy_in("solver")
        yield node
    finally:
        node.cut_power()


@pytest.fixture(scope="module")
def node(booted):
    """With the new package, and without the service."""
    booted.install("new.deb")
    return booted


@pytest.fixture(scope="module")
def service(node):
    node.service.enable()
    yield node.service
    node.service.disable()


@pytest.fixture
def new_user(booted):
    """Makes users. What they start ends with the scenario, so that it holds no memory or port."""
    users = []

    def make():
        users.append(booted.new_user())
        return users[-1]

    yield make
    for user in users:
        user.leave()


@pytest.fixture
def user(new_user):
    return new_user()
