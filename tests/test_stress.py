"""Short runs of `make stress`."""

import pytest

from stress.faults import HANDOVERS
from tests.support.machine import PYTHON, ROOT, Checkout, need


def stress(machine, *arguments):
    need("unshare")
    env = {"TMPDIR": machine.folder}
    return Checkout(machine, ROOT).run(PYTHON, "-m", "stress", *arguments, env=env, timeout=280).stdout


@pytest.mark.timeout(300)
@pytest.mark.parametrize("kind", [*HANDOVERS, "portable"])
def test_launches_at_once_over_two_repositories_all_get_distinct_ports(machine, kind):
    report = stress(machine, "--only", "crowd", "--handover", kind, "--launches", 40, "--at-once", 20)
    assert "no violation" in report and "40 launches" in report


@pytest.mark.timeout(300)
@pytest.mark.parametrize("kind", [*HANDOVERS, "portable"])
def test_each_kind_of_fault_leaves_the_rest_of_the_world_as_it_was(machine, kind):
    report = stress(machine, "--only", "faults", "--handover", kind, "--operations", 25, "--worktrees", 3)
    assert "no violation" in report and "25 operations" in report
