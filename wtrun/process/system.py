"""Questions about processes, answered from /proc where it serves and by psutil elsewhere."""

import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or (sys.platform == "linux" and os.path.exists(f"/proc/self/task/{os.getpid()}/children")):
    from wtrun.process import linux as _platform
else:
    from wtrun.process import portable as _platform

ADOPTS_ORPHANS = _platform.ADOPTS_ORPHANS
adopt_orphans = _platform.adopt_orphans
all_pids = _platform.all_pids
can_see = _platform.can_see
children = _platform.children
command_line = _platform.command_line
descendants = _platform.descendants
environment = _platform.environment
folder = _platform.folder
memory = _platform.memory
namespace = _platform.namespace
status = _platform.status
wall_time = _platform.wall_time
watch_sent_signals = _platform.watch_sent_signals
