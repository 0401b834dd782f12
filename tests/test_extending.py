"""A handover or a database engine is one new file, as docs/architecture.md says."""

import shutil

import pytest

from tests.support.machine import ROOT
from tests.support.waiting import ask


@pytest.fixture
def fork(machine):
    """A copy of the package, which the `wtrun` command then runs."""
    copy = machine.checkout("fork")
    shutil.copytree(ROOT / "wtrun", copy.path / "wtrun")
    machine.env["PYTHONPATH"] = str(copy.path)
    return copy


def test_a_new_handover(fork, shop):
    fork.write(
        "wtrun/ports/handovers/marked.py",
        """
        from wtrun.ports.handovers.lease import Lease

        class Marked(Lease):
            def in_child(self):
                return {"HANDED_OVER": "yes"}
        """,
    )
    record = shop.launch("api", flags=["--handover", "marked"])
    assert (record["handover"], ask(record["url"])["env"]["HANDED_OVER"]) == ("marked", "yes")


def test_a_new_engine(fork, shop):
    server = shop.machine.checkout("server")
    server.write("shop", "the base")
    fork.write(
        "wtrun/data/engines/notes.py",
        f"""
        from pathlib import Path
        from wtrun.data.engine import Engine

        SERVER = Path({str(server.path)!r})

        class Notes(Engine):
            title = "Notes"

            def mark(self, name):
                return (SERVER / name).read_text() if (SERVER / name).exists() else None

            def create(self, name, source, mark):
                (SERVER / name).write_text(mark)
                return []

            def drop(self, name):
                (SERVER / name).unlink()

        ENGINE = Notes
        """,
    )
    shop.commit({".env": "DATABASE_URL=notes://localhost:1/shop\n"})
    cart = shop.worktree("cart")
    clone = cart.exported()["DATABASE_URL"].removeprefix("notes://localhost:1/")
    assert {path.name for path in server.path.iterdir()} == {"shop", clone} and clone != "shop"
    cart.wtrun("db", "drop", "--yes")
    assert [path.name for path in server.path.iterdir()] == ["shop"]
