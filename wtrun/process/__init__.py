"""Spawning, signals, process trees and output. Knows nothing of git or config."""
