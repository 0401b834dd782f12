import compileall
import os

import pytest

from tests.support.machine import ROOT, Machine


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # The tests write no bytecode, and would compile at every launch.
        compileall.compile_dir(ROOT / "wtrun", quiet=2)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("CI installs everything, so a skipped test fails the run", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def machine(tmp_path):
    made = Machine(tmp_path)
    yield made
    made.close()


@pytest.fixture
def shop(machine):
    """A repository's main checkout, with one empty commit."""
    return machine.repository()


@pytest.fixture(params=["intercept", "lease", "portable"])
def handover(request, machine):
    """Runs the test under each. The value is what the registry should say."""
    machine.use_handover(request.param)
    return machine.env["WTRUN_HANDOVER"]
