"""One service's life, from reservation to deregistration, and a worktree's stack."""
