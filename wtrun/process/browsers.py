"""Telling the user's browser, which a dev server may have opened, from the server's own processes."""

import os
import re

from wtrun.process import system

# Linux cuts a process's name at 15 characters.
_NAMES = (
    r"(?i)xdg-open|gio|gnome-open|kde-open5?|wslview|x-www-browser|sensible-browse.?|gnome-www-brows.*"
    r"|chrome|chromium(-browse.?)?|google[- ]chrome.*|msedge|microsoft[- ]edge.*|brave([- ]browser.*)?"
    r"|firefox(-bin|-esr)?|librewolf|zen(-bin)?|vivaldi(-bin)?|opera|epiphany|falkon|qutebrowser"
)
# A browser that a program drives is that program's. The last two mark a browser's own subprocesses.
_NOT_THE_USERS = r" --?(headless|remote-debugging|enable-automation|marionette|juggler|type=|contentproc)"


def is_users_browser(pid: int) -> bool:
    status = system.status(pid)
    if not status:
        return False
    chosen = os.path.basename(os.environ.get("BROWSER", ""))[:15]
    named = status.name[:15] == chosen or re.fullmatch(_NAMES, status.name)
    return bool(named) and not re.search(_NOT_THE_USERS, " ".join(system.command_line(pid)))


def is_within_users_browser(pid: int, *, below: int) -> bool:
    """Whether the process, or an ancestor short of `below` and of this process, is the user's browser."""
    while pid not in (below, os.getpid()) and (status := system.status(pid)):
        if is_users_browser(pid):
            return True
        pid = status.parent
    return False
