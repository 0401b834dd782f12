"""Confinement on macOS, by a Seatbelt profile for sandbox-exec."""

from wtrun.process.spawn import Command
from wtrun.runtime.sandbox.mechanism import Mechanism
from wtrun.runtime.sandbox.policy import Policy

REMEDY = "sandbox-exec does not start inside another sandbox: run this outside it"

# Of two rules that match, the later one holds.
_BASE = """(version 1)
(allow default)
(deny appleevent-send lsopen job-creation user-preference-write)
(deny signal)
(allow signal (target same-sandbox))
(deny file-write* file-link)
(allow file-write-data (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|ttys[0-9]+|fd/[0-9]+)$"))
; The system's bash keeps here-documents there, whatever TMPDIR says.
(allow file-write* (regex #"^/private/(var/)?tmp/sh-thd-?[0-9]+$"))"""


def _with_seatbelt(policy: Policy, command: Command) -> Command:
    rules = [
        *(("allow file-write* file-link", "subpath", path) for path in policy.writable),
        *(("deny file-write* file-link", "subpath", path) for path in policy.protected),
        *(("deny file-write-unlink", "literal", path) for path in policy.pinned + policy.writable),
    ]
    # Paths go in as parameters, so that none is ever read as part of the profile.
    lines = [f'({rule} ({match} (param "PATH_{number}")))' for number, (rule, match, _) in enumerate(rules)]
    parameters = [f"-DPATH_{number}={path}" for number, (_, _, path) in enumerate(rules)]
    with_usual_statuses = ["/bin/sh", "-c", 'exec "$@"', "wtrun"]
    sandbox = ["/usr/bin/sandbox-exec", "-p", "\n".join((_BASE, *lines)), *parameters, "--"]
    return command._replace(argv=[*sandbox, *with_usual_statuses, *command.argv])


MECHANISMS = (Mechanism("sandbox-exec", _with_seatbelt),)
