"""A server that is not wtrun's. It ends at any signal that can be caught, so that none goes unnoticed."""

import signal
import socket
import sys

with socket.create_server(("127.0.0.1", int(sys.argv[1]))):
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    print("listening", flush=True)
    sys.exit(f"got signal {signal.sigwait(signal.valid_signals())}")
