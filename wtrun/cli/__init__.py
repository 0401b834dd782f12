"""The command line: one file per command, each holding a click command named `command`."""
