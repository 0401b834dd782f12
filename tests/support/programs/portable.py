"""wtrun on the code paths that it takes on macOS."""

import ctypes  # noqa: F401 - these two must load for the platform that is really here
import sys

import psutil  # noqa: F401

sys.platform = "darwin"

from wtrun.cli.main import main  # noqa: E402

main()
