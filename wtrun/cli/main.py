"""The `wtrun` command: finds the subcommand, loads only that, and turns errors into messages."""

import gc

gc.disable()  # Imports make no garbage, yet collecting during them costs a twentieth of a launch.

from wtrun.cli._quick_start import import_click

import_click()

import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import click
lazy from click.shell_completion import CompletionItem

from wtrun import storage
from wtrun.errors import ConfigError, WtrunError
lazy from wtrun.cli.common import print_json, say, service_names
lazy from wtrun.process.signals import end_like

_NOT_COMMANDS = ("main", "common")
_TAKE_A_COMMAND = ("run", "exec")
_OWN_OPTIONS = ("-h", "--help", "--version")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        files = storage.list_folder(os.path.dirname(__file__))
        names = [file[:-3] for file in files if file.endswith(".py") and file[0] != "_"]
        return sorted(name for name in names if name not in _NOT_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"wtrun.cli.{cmd_name}").command
        command.name = cmd_name
        gc.freeze()
        gc.enable()
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Anything that is not a command names a service."""
        if args and args[0] not in (*_TAKE_A_COMMAND, *_OWN_OPTIONS):
            commands = self.list_commands(ctx)
            if "--" in args or args[0] not in commands:
                ctx.meta["commands"] = [] if "--" in args else commands  # Those that it may be a slip for
                args = ["run", *args]
        return super().parse_args(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        services = map(CompletionItem, service_names(ctx, None, incomplete))
        return [*super().shell_complete(ctx, incomplete), *services]


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="wtrun", message="wtrun %(version)s")
def wtrun() -> None:
    """Give each git worktree its own ports, processes and data.

    \b
    Examples:
      wtrun api -- npm run dev    run a server on this worktree's own port
      wtrun up                    start the Procfile's or wtrun.toml's services
      wtrun exec -- npm test      run a command against this worktree's services
      wtrun ps                    list what runs, in every worktree
      wtrun init                  write a wtrun.toml for this repository

    \b
    Exit status: the command's own; 125 if wtrun could not launch it, 126 if it
    is not executable, 127 if it is not found; 2 for a usage or config error.

    \b
    Shell completion, for bash, zsh and fish:
      eval "$(_WTRUN_COMPLETE=bash_source wtrun)"
      eval "$(_WTRUN_COMPLETE=zsh_source wtrun)"
      _WTRUN_COMPLETE=fish_source wtrun | source
    """


def main() -> NoReturn:
    if sys.getfilesystemencoding() != "utf-8":  # The project's files are UTF-8, whatever the locale.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    _open_standard_streams()
    try:
        status = wtrun.main(prog_name="wtrun", standalone_mode=False) or 0
    except click.Abort:
        status = -signal.SIGINT
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        status = 2
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        hints = [f"see: {context.command_path} --help"] if context else []
        status = _report(ConfigError(error.format_message(), *hints))
    except WtrunError as error:
        status = _report(error)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        status = _report(WtrunError(f"{where}{error.strerror or error}", status=125))
    _exit(status)


def _report(error: WtrunError) -> int:
    say(str(error))
    own_arguments = sys.argv[: sys.argv.index("--")] if "--" in sys.argv else sys.argv
    if "--json" in own_arguments:
        with suppress(OSError):
            print_json(error=str(error), status=error.status)
    return error.status


def _open_standard_streams() -> None:
    """If the caller closed one, the next file opened would take its number."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _exit(status: int) -> NoReturn:
    """Without the interpreter's own teardown, which takes longer than most commands' work."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):
            stream.flush()
    if status < 0:
        end_like(status)
    os._exit(status)
