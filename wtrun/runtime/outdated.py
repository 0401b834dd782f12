"""Addresses that went out of date while services started: a port moved, or an own port was learned."""

from collections.abc import Sequence

from wtrun.errors import WtrunError
from wtrun.runtime.environment import Environment
from wtrun.runtime.front import Supervised
from wtrun.runtime.messages import Say


def restart_outdated(services: Sequence[Supervised], say: Say) -> bool:
    """Restart those that were given a value which is now wrong, and say whether there were any."""
    if not any(_has_news(one) for one in services):
        return False
    first = services[0].launch
    try:
        environment = Environment(first.workspace, first.options, say)
    except WtrunError:
        return False
    outdated = [(one, keys) for one in services if (keys := _outdated_keys(one, environment))]
    for one, keys in outdated:
        say(f"starting {one.launch.name} again, now that {keys[0]} can point at this worktree")
        one.is_up = False
        one.order("restart")
    return bool(outdated)


def _has_news(one: Supervised) -> bool:
    launch, record = one.launch, one.record
    return record["port"] != launch.port or (not launch.own.port and bool(record["ownPort"]))


def _outdated_keys(one: Supervised, environment: Environment) -> list[str]:
    launch = one.launch
    now = environment.addresses(launch.folder, launch.instance, one.record["port"])
    # A variable for a service that has only just shown up was missing, not wrong.
    keys = {*one.addresses, *environment.asked(launch.folder).declared} - launch.instance.service.env.keys()
    return sorted(key for key in keys if now.get(key) != one.addresses.get(key))
