from urllib.request import urlopen

print("Fetching the weights", flush=True)
urlopen("http://127.0.0.11:8099/weights.bin")
