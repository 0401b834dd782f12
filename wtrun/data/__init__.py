"""Databases: where the project's are, how each engine clones one, and which ones wtrun made."""
