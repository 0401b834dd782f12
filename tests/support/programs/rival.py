"""Binds a port in a tight loop, as servers do. Says `won` and serves if it ever gets it."""

import socket
import sys

from server import serve

port, tries = int(sys.argv[1]), 0
while True:
    for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET, "0.0.0.0"), (socket.AF_INET6, "::")):
        with socket.socket(family) as rival:
            rival.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                rival.bind((host, port))
                rival.listen()
            except OSError:
                continue
            print("won", flush=True)
            serve(rival)
    if (tries := tries + 1) == 10:
        print("trying", flush=True)
