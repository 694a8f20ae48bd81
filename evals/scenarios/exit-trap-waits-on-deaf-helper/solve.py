import sys

nodes = [tuple(map(float, line.split())) for line in open(sys.argv[1])]
print("lift", sum(y for _, y in nodes))
