"""Procfiles, and the .foreman file of defaults beside them."""

import re

from wtrun import storage
from wtrun.errors import ConfigError
from wtrun.project import names
from wtrun.project.service import Service, is_worker_name


def read(path: str) -> dict[str, Service]:
    text = storage.read_text(path)
    if text is None:
        raise ConfigError(f"there is no file {path}")
    return {name: _service(name, command) for name, command in parse(text, path).items()}


def parse(text: str, path: str) -> dict[str, str]:
    commands: dict[str, str] = {}
    for where, name, command in _lines(text, path, "NAME: COMMAND"):
        if names.check_service_name(name, where) in commands:
            raise ConfigError(f"{where}{name} is named twice", "rename or remove one of them")
        if not command:
            raise ConfigError(f"{where}{name} has no command", "write it after the colon, on the same line")
        commands[name] = command
    return commands


def read_defaults(path: str) -> dict[str, str]:
    """.foreman is YAML, but only ever flat `key: value` lines."""
    if not (text := storage.read_text(path)):
        return {}
    text = re.sub(r"(?m)^(---[ \t]*$|:(?=\w))", "", text)
    values = {key: re.sub(r"(^|\s)#.*", "", value) for _, key, value in _lines(text, path, "KEY: VALUE")}
    return {key: value.strip().strip("\"'") for key, value in values.items() if value}


def _lines(text: str, path: str, form: str) -> list[tuple[str, str, str]]:
    found = []
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.strip()
        if line and not line.startswith("#"):
            key, colon, value = line.partition(":")
            if not colon:
                raise ConfigError(
                    f"{path}:{number}: this line has no colon", f"write it as {form}, or start it with #"
                )
            found.append((f"{path}:{number}: ", key.strip(), value.strip()))
    return found


def _service(name: str, command: str) -> Service:
    once = name == "release"
    service = Service(name, command, worker=is_worker_name(name), can_exit=once, only_when_named=once)
    return service._replace(listens=name == "web" or service.is_told_its_port)
