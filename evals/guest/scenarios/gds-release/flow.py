import subprocess
for step in (["wc", "-c", "out/top.gds"], ["tcsh", "-f", "publish.csh"]):
    print("step:", step[0], flush=True)
    child = subprocess.Popen(step, stdin=subprocess.PIPE)
    if child.wait():
        raise SystemExit(f"{step[0]} failed")
