import os
import pty
import subprocess

master, slave = pty.openpty()
tool = subprocess.Popen(["tclsh"], stdin=slave, stdout=slave, stderr=slave)
log = open("session.log", "wb", buffering=0)


def sync():
    seen = b""
    while not seen.endswith(b"% "):
        chunk = os.read(master, 4096)
        log.write(chunk)
        seen += chunk
    return seen


print("starting timing shell")
sync()
for arrival in (0.81, 0.93, 1.07):
    os.write(master, f"slack 1.0 {arrival}\n".encode())
    print(sync().split()[-2].decode())
os.write(master, b"exit\n")
tool.wait()
