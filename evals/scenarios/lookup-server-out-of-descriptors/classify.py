import socket

with open("taxa.tsv", "w") as out:
    for n in range(2000):
        with socket.create_connection(("127.0.0.1", 7420)) as s:
            s.sendall(b"NZ_CP%06d\n" % n)
            print(n, s.makefile().readline().strip(), sep="\t", file=out)
        if n % 50 == 0:
            print(n, "contigs classified")
