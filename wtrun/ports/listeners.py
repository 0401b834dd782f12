"""Who listens where, from the kernel's socket diagnostics on Linux and by psutil elsewhere."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.platform == "linux":
    from wtrun.ports import listeners_linux as _platform
else:
    from wtrun.ports import listeners_portable as _platform

held_by = _platform.held_by
is_listened_on = _platform.is_listened_on
is_open = _platform.is_open
on_port = _platform.on_port
strangers = _platform.strangers
