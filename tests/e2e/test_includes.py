"""The lint's check of includes finds each kind of circle."""

import pytest

from tools.includes import faults


@pytest.mark.parametrize("includes, fault", [
    ([("cli/a.c", "cli/b.h"), ("cli/b.c", "cli/c.h"), ("cli/c.h", "cli/a.h")], "cli/a > cli/b"),
    ([("cli/x/a.c", "cli/y/b.h"), ("cli/y/c.c", "cli/x/d.h")], "cli/x > cli/y"),
    ([("daemon/model/a.c", "daemon/store/b.h")], "must not include"),
])
def test_a_fault_is_named(includes, fault):
    (found,) = faults(includes)
    assert fault in found


def test_layers_pass():
    assert not list(faults([("cli/x/a.c", "cli/x/a.h"), ("cli/x/a.c", "cli/x/b.h"),
                            ("cli/x/b.h", "common/c.h"), ("cli/y/d.c", "cli/x/a.h")]))
