import click

from wtrun.errors import ConfigError


@click.command(short_help="Serve wtrun's commands to a coding agent, over MCP.")
def command() -> None:
    """Run an MCP server on stdin and stdout.

    Its tools are list, who, up, down, restart, logs, plan and check.

    \b
    Examples:
      claude mcp add wtrun -- wtrun mcp
      codex mcp add wtrun -- wtrun mcp
    """
    try:
        from wtrun.onboarding.mcp_server import server
    except ImportError as error:
        if not (error.name or "").startswith(("mcp", "anyio", "pydantic")):
            raise
        raise ConfigError(
            "the MCP server needs the MCP SDK, version 2 or later",
            "install it with: pip install 'wtrun[mcp]'",
        ) from None
    server.run("stdio")
