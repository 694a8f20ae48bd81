import random
import socketserver
import time


class Dock(socketserver.StreamRequestHandler):
    def handle(self):
        name = self.rfile.readline().strip()
        time.sleep(4)
        self.wfile.write(b"%s,%.2f\n" % (name, random.uniform(-11, -4)))


socketserver.ThreadingTCPServer(("127.0.0.1", 7451), Dock).serve_forever()
