"""What `check` and `integrate` share: the ways to get the receipt."""

from collections.abc import Callable

import click

from wtrun.cli.common import Function, json_option, print_json, print_text
from wtrun.errors import ConfigError
from wtrun.storage import Document
lazy from wtrun.evidence import receipt_text
lazy from wtrun.evidence.receipt import EXIT_STATUS
lazy from wtrun.evidence.receipt_file import ReceiptFile


def receipt_options[F: Function](function: F) -> F:
    text = "Also write the receipt to FILE: Markdown if its name ends in .md, else JSON."
    function = click.option("--receipt", "path", metavar="FILE", help=text)(function)
    function = click.option("--markdown", is_flag=True, help="Print the receipt for a pull request.")(
        function
    )
    return json_option(function)


def deliver(make: Callable[[], Document], path: str | None, *, as_json: bool, markdown: bool) -> int:
    """Returns the status that the verdict calls for."""
    if as_json and markdown:
        raise ConfigError(
            "--json and --markdown do not go together", "for both, use --json --receipt FILE.md"
        )
    file = ReceiptFile(path) if path else None
    receipt = make()
    if as_json:
        print_json(**receipt)
    else:
        print_text(receipt_text.markdown(receipt) if markdown else receipt_text.plain(receipt))
    if file:
        file.write(receipt)
    return EXIT_STATUS[receipt["verdict"]]
