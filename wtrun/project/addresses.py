"""Pointing URLs that were written for one checkout at this worktree's ports."""

import re
from collections.abc import Mapping

_LOOPBACK = r"(?:(?:[\w-]+\.){0,8}localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])"
_USER = r"(?:[^/@\s]{0,1024}@)?"
_ON_A_PORT = rf"(?i)((?://{_USER}|^|(?<=[,\s])){_LOOPBACK}:)(\d{{1,5}})(?![\w.@])"
_WHOLE = rf"(?is)((?:[\w+.:-]+://{_USER})?{_LOOPBACK})(?::(\d*))?([/?#].*)?"


def make_local(value: str, ports: Mapping[int, int]) -> str:
    """Swap the port of each loopback address that `ports` maps."""
    if not any(f":{own}" in value for own in ports):
        return value
    return re.sub(_ON_A_PORT, lambda found: f"{found[1]}{ports.get(int(found[2]), found[2])}", value)


def with_port(url: str, port: int) -> str | None:
    """The same URL on another port; None if it does not point at this machine."""
    found = re.fullmatch(_WHOLE, url)
    return f"{found[1]}:{port}{found[3] or ''}" if found else None


def is_loopback_host(host: str) -> bool:
    return host == "::1" or bool(re.fullmatch(_LOOPBACK, host, re.IGNORECASE))
