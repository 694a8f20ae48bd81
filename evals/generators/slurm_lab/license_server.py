"""A stand-in license server on loopback, with one seat and a real queue."""

import socketserver
import threading
from datetime import datetime

FEATURE = "Solver_Pro"


class _Session(socketserver.StreamRequestHandler):
    server: "LicenseServer"

    def handle(self) -> None:
        user, _, host = self.rfile.readline().decode().strip().partition(" ")
        if not host:
            self.wfile.write(self.server.status().encode())
            return
        request = [user, host]
        self.server.waiting.append(request)
        with self.server.seat:
            self.server.waiting.remove(request)
            self.server.holder = user, host, datetime.now().astimezone()
            try:
                self.wfile.write(b"granted\n")
                # The seat is held until the tool's connection closes.
                self.rfile.read()
            except ConnectionError:
                pass
            self.server.holder = None


class LicenseServer(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Session)
        self.seat = threading.Lock()
        self.holder: tuple[str, str, datetime] | None = None
        self.waiting: list[list[str]] = []
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def status(self) -> str:
        """Answer in the form of FlexNet's `lmstat -a`."""
        handle = f"/dev/tty (v1.0) (localhost/{self.port} 101)"
        seats = [f"{user} {host} {handle} queued for 1 license" for user, host in self.waiting]
        if holder := self.holder:
            user, host, since = holder
            seats.insert(0, f"{user} {host} {handle}, start {since:%a %-m/%-d %-H:%M}")
        counts = f"Total of 1 license issued;  Total of {int(bool(holder))} licenses in use"
        lines = [
            f"License server status: {self.port}@localhost",
            " localhost: license server UP (MASTER) v11.18.2",
            "Vendor daemon status (on localhost):",
            "   solverd: UP v11.18.2",
            "Feature usage info:",
            f"Users of {FEATURE}:  ({counts})",
            f'  "{FEATURE}" v1.0, vendor: solverd, expiry: permanent(no expiration date)',
            "  floating license",
            *(f"    {seat}" for seat in seats),
        ]
        return "\n".join(lines) + "\n"
