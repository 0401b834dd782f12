"""Setting a project up, diagnosing it, and serving coding agents."""
