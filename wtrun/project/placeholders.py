"""{port}, {api.url} and the rest, in values and in commands."""

import os
import re
from collections.abc import Callable, Sequence

# Gives a placeholder's value, or None if those braces are not one.
Lookup = Callable[[str], str | None]

_PLACEHOLDER = r"(?<!\$)\{([\w-]{1,63}(?:\.[\w-]{1,63}){0,2})\}"
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
_REFERENCE_BY_QUOTE = {"": '"${%s}"', '"': "${%s}", "'": "'\"${%s}\"'"}


def fill(text: str, lookup: Lookup) -> str:
    if "{" not in text:
        return text
    return re.sub(
        _PLACEHOLDER, lambda found: found[0] if (value := lookup(found[1])) is None else value, text
    )


def command(words: str | Sequence[str], lookup: Lookup) -> tuple[list[str], dict[str, str]]:
    """The argv to run, and variables that it needs. A string is a shell command."""
    if isinstance(words, str):
        words = ["/bin/sh", "-c", words]
    variables: dict[str, str] = {}
    script = _script_position(words)
    argv = [
        _fill_script(word, lookup, variables) if position == script else fill(word, lookup)
        for position, word in enumerate(words)
    ]
    return argv, variables


def _script_position(argv: Sequence[str]) -> int | None:
    for position, word in enumerate(argv):
        if os.path.basename(word) in _SHELLS:
            for after, option in enumerate(argv[position + 1 :], position + 2):
                if option[:1] == "-" and option[1:].isalpha() and "c" in option:
                    return after
    return None


def _fill_script(script: str, lookup: Lookup, variables: dict[str, str]) -> str:
    """Anything but a plain word goes in a variable, whose value the shell never reads as code."""
    if "{" not in script:
        return script
    quotes = [""]  # One for each open parenthesis, since quoting starts afresh within $( ).

    def replace(found: re.Match[str]) -> str:
        value = lookup(found[1]) if found[1] else None
        if value is None:
            _follow_quoting(quotes, found[0])
            return found[0]
        if re.fullmatch(r"[\w./:-]+", value, re.ASCII):
            return value
        name = f"WTRUN_VALUE_{len(variables)}"
        variables[name] = value
        return _REFERENCE_BY_QUOTE[quotes[-1]] % name

    return re.sub(rf"""{_PLACEHOLDER}|\\[\\'"$()]|\$\(|['"()]""", replace, script)


def _follow_quoting(quotes: list[str], token: str) -> None:
    quote = quotes[-1]
    if token in ("'", '"') and quote in ("", token):
        quotes[-1] = "" if quote else token
    elif token == "\\'" and quote == "'":  # Nothing escapes within single quotes.
        quotes[-1] = ""
    elif (token == "$(" and quote != "'") or (token == "(" and not quote):
        quotes.append("")
    elif token == ")" and not quote and len(quotes) > 1:
        quotes.pop()
