import socket
import struct

conn, _ = socket.create_server(("127.0.0.1", 7466)).accept()
src = conn.makefile("rb")
while head := src.read(4):
    body = src.read(struct.unpack("i", head)[0])
    conn.sendall(struct.pack("i", sum(body)))
