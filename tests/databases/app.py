"""An app that finds its stores in the environment.

sql STATEMENT...  runs them on $DATABASE_URL
serve [override]  keeps a connection open and listens on $PORT; `override` prefers the URL in ./.env
work              prints each job that it takes from the queue at $REDIS_URL
"""

import os
import socket
import sys
from urllib.parse import unquote, urlsplit


def connect(url):
    if url.startswith("sqlite:"):
        import sqlite3

        return sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)
    if url.startswith("postgres"):
        import psycopg

        return psycopg.connect(url, autocommit=True)
    if url.startswith("redis"):
        import redis

        return redis.Redis.from_url(url, single_connection_client=True, socket_timeout=None)
    import pymysql

    parts = urlsplit(url)
    login = {"user": parts.username, "password": unquote(parts.password), "database": parts.path[1:]}
    return pymysql.connect(host=parts.hostname, port=parts.port, autocommit=True, ssl_disabled=True, **login)


def sql(*statements):
    cursor = connect(os.environ["DATABASE_URL"]).cursor()
    for statement in statements:
        cursor.execute(statement)
    for row in cursor.fetchall() if cursor.description else ():
        print(*row)


def serve(override=False):
    env = dict(os.environ)
    if override:
        with open(".env") as file:
            env.update(line.strip().split("=", 1) for line in file)
    held = connect(env.get("DATABASE_URL") or env["REDIS_URL"])
    with socket.create_server(("127.0.0.1", int(env["PORT"]))) as listener:
        while held is not None:
            listener.accept()[0].close()


def work():
    queue = connect(os.environ["REDIS_URL"])
    while True:
        print("took", queue.blpop("jobs")[1].decode(), flush=True)


if __name__ == "__main__":
    {"sql": sql, "serve": serve, "work": work}[sys.argv[1]](*sys.argv[2:])
