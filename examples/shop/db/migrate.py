"""Applies the migrations that the database lacks. With --status, prints the last one applied."""

import sys
from pathlib import Path

from shared import database


def applied(db):
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'migrations'").fetchone():
        return set()
    return {row["name"] for row in db.execute("SELECT name FROM migrations")}


def migrate(db):
    db.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)")
    for file in sorted(Path(__file__).with_name("migrations").glob("*.sql")):
        if file.stem not in applied(db):
            db.executescript(f"BEGIN; {file.read_text(encoding='utf-8-sig')}")
            db.execute("INSERT INTO migrations VALUES (?)", [file.stem])
            db.commit()
            print(f"applied {file.stem}")


if __name__ == "__main__":
    with database.transaction() as db:
        if "--status" in sys.argv:
            print(max(applied(db), default="none"))
        else:
            migrate(db)
