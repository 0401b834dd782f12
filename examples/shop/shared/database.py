"""The SQLite database that DATABASE_URL names."""

import os
import sqlite3
from contextlib import closing, contextmanager
from urllib.parse import unquote

PATH = os.path.abspath(unquote(os.environ.get("DATABASE_URL", "shop.db").removeprefix("sqlite:///")))


@contextmanager
def transaction():
    with closing(sqlite3.connect(PATH, timeout=30)) as connection, connection:
        connection.row_factory = sqlite3.Row
        yield connection
