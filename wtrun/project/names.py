"""Short ASCII names that are safe in host names, file names and identifiers."""

import re

from wtrun.errors import ConfigError
from wtrun.storage import checksum

MAIN = "main"
_MAX_READABLE = 24
_SERVICE = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}")


def slug(text: str, limit: int = _MAX_READABLE) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:limit].rstrip("-")


def worktree_name(repository: str, folder: str, birth: int) -> str:
    """The folder's name for people, and a hash that tells it from every other, past or present."""
    readable = slug(folder, len(folder)).removeprefix(slug(repository, len(repository)) + "-")
    return f"{slug(readable) or 'wt'}-{checksum(folder, birth) & 0xFFFFFF:06x}"


def variable_prefix(service: str) -> str:
    """What stands before _URL and _PORT."""
    prefix = re.sub(r"[^A-Z0-9]", "_", service.upper())
    return f"_{prefix}" if prefix[0].isdigit() else prefix


def check_service_name(name: str, where: str = "") -> str:
    if not _SERVICE.fullmatch(name):
        raise ConfigError(
            f"{where}{name[:80]!r} cannot name a service",
            "use up to 63 letters, digits, dashes and underscores",
        )
    return name
