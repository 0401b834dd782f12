import click

from wtrun.errors import ConfigError, nearest


@click.command(short_help="Show the help of a command.")
@click.argument("names", nargs=-1, metavar="[COMMAND]...")
def command(names: tuple[str, ...]) -> None:
    """Show the help of a command, as its --help does.

    \b
    Examples:
      wtrun help up
      wtrun help db reset
    """
    context = click.get_current_context().find_root()
    for name in names:
        group = context.command
        if not isinstance(group, click.Group):
            break
        if not (found := group.get_command(context, name)):
            guess = nearest(name, group.list_commands(context))
            path = context.command_path
            raise ConfigError(f"{path} has no command {name}", f"did you mean: {path} {guess}")
        context = click.Context(found, context, name)
    click.echo(context.get_help())
