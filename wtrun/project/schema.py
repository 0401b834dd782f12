"""What wtrun.toml may hold, and errors that name the key and the nearest valid one."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from wtrun.errors import ConfigError, nearest
from wtrun.project import names

# Takes a value and where it stands ("FILE: KEY"); returns it in the form that wtrun uses.
Check = Callable[[Any, str], Any]


def _expect(what: str, holds: Callable[[Any], object]) -> Check:
    def check(value: Any, where: str) -> Any:
        if not holds(value):
            raise ConfigError(f"{where} must be {what}")
        return value

    return check


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_text, value))


def _is_port(value: Any) -> bool:
    return type(value) is int and 0 < value < 65536


def _is_range(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(_is_port, value)) and value[0] <= value[1]


def _one_of(*choices: str) -> Check:
    return _expect("one of " + ", ".join(f'"{choice}"' for choice in choices), lambda value: value in choices)


def _inside(where: str, key: str) -> str:
    return f"{where}{key}" if where.endswith(" ") else f"{where}.{key}"


def _table(keys: Mapping[str, Check]) -> Check:
    def check(value: Any, where: str) -> dict[str, Any]:
        for key in _a_table(value, where):
            if key not in keys:
                raise ConfigError(
                    f"{_inside(where, key)} is not a known key", f"the nearest is {nearest(key, list(keys))}"
                )
        return {key: keys[key](item, _inside(where, key)) for key, item in value.items()}

    return check


def _each(check_key: Callable[[str, str], str], check_value: Check) -> Check:
    def check(value: Any, where: str) -> dict[str, Any]:
        items = _a_table(value, where).items()
        return {check_key(key, f"{where}: "): check_value(item, _inside(where, key)) for key, item in items}

    return check


def _variable_name(name: str, where: str) -> str:
    if not name or "=" in name or "\0" in name:
        raise ConfigError(f"{where}{name!r} cannot name an environment variable")
    return name


def _variable_value(value: Any, where: str) -> str:
    if not isinstance(value, str | int | float) or "\0" in str(value):
        raise ConfigError(f"{where} must be text, a number, true or false")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _pattern(value: Any, where: str) -> Any:
    try:
        re.compile(_text(value, where))
    except (re.error, OverflowError, RecursionError) as error:
        raise ConfigError(f"{where} is not a regular expression: {error}") from None
    return value


_a_table = _expect("a table", lambda value: isinstance(value, dict))
_text = _expect("text in quotes", _is_text)
_texts = _expect('a list of text, such as ["a", "b"]', _is_texts)
_command = _expect("text in quotes, or a list of words", lambda v: _is_text(v) or (v and _is_texts(v)))
_flag = _expect("true or false", lambda value: isinstance(value, bool))
_port = _expect("a port number from 1 to 65535, without quotes", _is_port)
_seconds = _expect("a number of seconds", lambda value: type(value) in (int, float) and 0 < value < 1e9)
_env = _each(_variable_name, _variable_value)

_SERVICE = {
    "command": _command,
    "cwd": _text,
    "port": _port,
    "ports": _each(names.check_service_name, _port),
    "pin": _port,
    "handover": _text,
    "listens": _flag,
    "ready": _table({"http": _text, "log": _pattern, "command": _text}),
    "needs": _texts,
    "env": _env,
    "paths": _texts,
    "contract": _text,
    "worker": _flag,
    "queue": _text,
    "restart": _one_of("never", "on-failure", "always"),
    "can_exit": _flag,
}
_DATABASE = {
    "url": _text,
    "isolation": _one_of("worktree", "shared"),
    "clone": _flag,
    "migrations": _text,
    "migrate": _text,
    "migration_state": _text,
}
_GATE = {
    "command": _text,
    "cwd": _text,
    "env": _env,
    "needs": _texts,
    "paths": _texts,
    "requires": _text,
    "fresh_db": _flag,
    "timeout": _seconds,
}
check_file = _table(
    {
        "handover": _text,
        "port_range": _expect("two ports, such as [20000, 32767]", _is_range),
        "env": _env,
        "services": _each(names.check_service_name, _table(_SERVICE)),
        "database": _table(_DATABASE),
        "gates": _each(names.check_service_name, _table(_GATE)),
        "integration": _table({"branch": _text, "setup": _text}),
    }
)
