"""What a shell command shows without being run."""

import re
import shlex
import shutil

from wtrun.onboarding.sources import Sources, join

_PORT = (
    r"(?:--port[= ]|(?<!\S)-[pl] ?|\bPORT(?:=|:-|:=)|(?:localhost|\.0\.[01]):|runserver |http\.server )"
    r"(\d{2,5})\b"
)
_SECRET_NAME = r"(?i)secret|token|passw|pwd|credential|auth|private|key|dsn|(?<![a-z])pass(?![a-z])"
_PASSWORD_FLAGS = {"redis-cli": "-a", "mysql": "-p", "mariadb": "-p", "mongosh": "-p", "curl": "-u"}
_RUNNERS = {
    "uv.lock": "uv run ",
    "poetry.lock": "poetry run ",
    "pdm.lock": "pdm run ",
    "Pipfile": "pipenv run ",
}


def as_port(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r"[1-9][0-9]{0,4}", text) and int(text) < 65536 else None


def find_port(pattern: str, text: str) -> int | None:
    found = re.search(pattern, text)
    return as_port(found[1]) if found else None


def port_in(command: str) -> int | None:
    return find_port(_PORT, command)


def is_secret_name(name: str) -> bool:
    return bool(re.search(_SECRET_NAME, name))


def may_hold_secret(command: str, env: dict[str, str]) -> bool:
    """Errs towards yes, which only means that the command stays in the file where it is."""
    literal = re.sub(r"\$\w+|\$\{\w+\}", "", command)
    words = re.findall(r"[\w+-]+", literal)
    return (
        is_secret_name(literal)
        or any("@" in word and ":" in word for word in literal.split())
        or any(len(word) >= 16 and re.search(r"\d", word) for word in words)
        or any(program in words and f" {flag}" in literal for program, flag in _PASSWORD_FLAGS.items())
        or any(len(value) > 3 and value in literal for key, value in env.items() if is_secret_name(key))
    )


def python_for(sources: Sources, folder: str) -> str:
    """The start of a command that runs the project's Python, in whichever worktree."""
    for place in (folder, "."):
        if lock := next((name for name in _RUNNERS if sources.has(join(place, name))), None):
            return f"{_RUNNERS[lock]}python"
    for name in (".venv", "venv"):
        if sources.has(join(folder, name, "pyvenv.cfg")):
            return f'PATH="{name}/bin:$PATH" python'  # A worktree without one uses the active environment.
    return "python" if shutil.which("python") else "python3"


def in_folder(folder: str, command: str) -> str:
    return command if folder == "." else f"cd {shlex.quote('./' + folder)} && {command}"
