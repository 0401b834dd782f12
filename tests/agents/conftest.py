import sys

import pytest

from tests.support.machine import SERVER_LINE

collect_ignore = [] if sys.platform == "linux" else ["test_sandbox.py", "test_inside_a_sandbox.py"]


@pytest.fixture
def stack(machine):
    """A repository with one service, api, and a worker."""
    toml = f"""
        [services.api]
        command = "{SERVER_LINE}"

        [services.mailer]
        command = "sleep 300"
        worker = true
    """
    return machine.repository(files={"wtrun.toml": toml, ".gitignore": ".claude/worktrees/\n"})
