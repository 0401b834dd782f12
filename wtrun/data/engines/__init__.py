"""One file for each engine, named for its URL scheme, that defines `ENGINE`."""
