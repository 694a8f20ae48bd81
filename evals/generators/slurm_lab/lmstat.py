"""A stand-in `lmstat -a -c PORT@localhost`, which prints what the stand-in server says."""

import socket
import sys

port = int(sys.argv[-1].partition("@")[0])
with socket.create_connection(("127.0.0.1", port)) as server:
    server.sendall(b"status\n")
    print(server.makefile(encoding="utf-8").read(), end="")
