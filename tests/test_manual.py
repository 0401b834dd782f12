"""The README's commands work, and the reference covers what exists."""

import re

import click
import pytest

from tests.support.machine import ROOT, need
from wtrun.cli.main import wtrun
from wtrun.project import config, schema

PAGES = [ROOT / "README.md", ROOT / "examples/shop/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def test_the_readmes_commands(machine):
    need("curl")
    (script,) = [block for block in blocks(ROOT / "README.md", "sh") if "wtrun ps" in block]
    shop = machine.repository(files={"index.html": "committed\n"})
    shop.write("index.html", "edited in the main checkout\n")
    shown = shop.run("sh", "-e", "-c", script).stdout
    assert len(set(re.findall(r"http://127.0.0.1:\d+", shown))) == 2
    assert shown.endswith("committed\n" * 2)
    machine.until_empty()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_config_examples_are_valid(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
        anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
        assert not anchor or anchor in anchors, f"{path}#{anchor}"
    for example in blocks(page, "toml"):
        if "[sandbox_" not in example:
            assert config.parse(example, str(page))


def test_every_command_and_option_is_in_the_reference():
    text, context = (ROOT / "docs/commands.md").read_text(), click.Context(wtrun)
    for name in wtrun.list_commands(context):
        command = wtrun.get_command(context, name)
        assert re.search(rf"`{name}\b", text), name
        for part in [command, *getattr(command, "commands", {}).values()]:
            options = [option for option in part.params if isinstance(option, click.Option)]
            assert [o.opts for o in options if not any(spelling in text for spelling in o.opts)] == []


def test_every_config_key_is_in_the_reference():
    for page, keys in (("config", schema._SERVICE), ("databases", schema._DATABASE), ("gates", schema._GATE)):
        text = (ROOT / f"docs/{page}.md").read_text()
        assert [key for key in keys if f"`{key}`" not in text] == []
