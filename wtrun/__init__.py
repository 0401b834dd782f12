"""Give each git worktree its own ports, processes and data."""
