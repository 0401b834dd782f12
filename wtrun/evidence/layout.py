"""Text in columns."""

from collections.abc import Sequence


def columns(rows: Sequence[Sequence[str]]) -> str:
    return aligned([[printable(cell) for cell in row] for row in rows])


def aligned(cells: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells)


def printable(text: str) -> str:
    """A file's name may hold a newline, an escape sequence or bytes that are not UTF-8."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
