"""An HTTP server that says who it is: server.py [PORT] [HOST]. PORT may be `fd`, and is $PORT by default.

/get/PORT answers with what localhost:PORT answers, /exit/N exits, and /when/FILE is 503 until FILE exists.
"""

import json
import os
import socket
import sys


def listen(port=None, host="127.0.0.1"):
    if port == "fd":
        return socket.socket(fileno=3)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, int(port or os.environ["PORT"])), family=family)


def get(port):
    try:
        with socket.create_connection(("127.0.0.1", int(port))) as connection:
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])
    except OSError as error:
        return {"error": type(error).__name__}


def answer(connection):
    with connection, connection.makefile("rb") as request:
        words = request.readline().decode().split()
        while request.readline().strip():
            pass
        verb, _, argument = words[1][1:].partition("/") if words else ("", "", "")
        if verb == "exit":
            os._exit(int(argument))
        status = 503 if verb == "when" and not os.path.exists(argument) else 200
        body = (
            get(argument)
            if verb == "get"
            else {"cwd": os.getcwd(), "pid": os.getpid(), "env": dict(os.environ)}
        )
        connection.sendall(f"HTTP/1.0 {status} X\r\n\r\n{json.dumps(body)}".encode())


def serve(listener):
    from _thread import start_new_thread
    from contextlib import suppress

    def answer_quietly(connection):
        with suppress(OSError):
            answer(connection)

    while True:
        start_new_thread(answer_quietly, (listener.accept()[0],))


if __name__ == "__main__":
    serve(listen(*sys.argv[1:]))
