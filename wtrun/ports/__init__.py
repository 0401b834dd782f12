"""Assigning, reserving and handing over ports."""
