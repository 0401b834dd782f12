"""What the user has: a worktree, its wtrun.toml, Procfile and env files."""
