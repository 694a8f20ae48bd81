import os, subprocess

read_end, write_end = os.pipe()
consume = "while dd bs=4096 count=1 status=none >>items.dat; do sleep 20; done"
subprocess.Popen(consume, shell=True, stdin=read_end)
produce = f"import os\nwhile True: os.write({write_end}, bytes(4096))"
producer = subprocess.Popen(["python3", "-c", produce], stdout=subprocess.PIPE, pass_fds=[write_end])
os.close(read_end)
os.close(write_end)
producer.wait()
