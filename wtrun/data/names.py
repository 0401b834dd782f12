"""The name of a worktree's database."""

from wtrun.storage import checksum

MAX_BYTES = 63 - len("test_")  # PostgreSQL's limit, less what Django puts in front for its tests


def clone_name(base: str, label: str) -> str:
    """`<base>_<label>`. If that is too long, the readable part is cut and a hash of the whole is added."""
    name = f"{base}_{label.replace('-', '_')}"
    if len(name.encode()) <= MAX_BYTES:
        return name
    suffix = f"_{checksum(base, label):08x}"
    return name.encode()[: MAX_BYTES - len(suffix)].decode(errors="ignore") + suffix
