"""An OpenAI-compatible endpoint on loopback that plays a script."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def says(text, finish="stop"):
    pieces = [text[start : start + 7] for start in range(0, len(text), 7)]
    return {"deltas": [{"content": piece} for piece in pieces], "finish": finish}


def calls(*tool_calls):
    """Each call is (name, arguments). Its arguments arrive in two chunks, as real ones do."""
    deltas = []
    for index, (name, arguments) in enumerate(tool_calls):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        first = {
            "index": index,
            "id": f"c{index}",
            "function": {"name": name, "arguments": text[:3]},
        }
        rest = {"index": index, "function": {"arguments": text[3:]}}
        deltas += [{"tool_calls": [first]}, {"tool_calls": [rest]}]
    return {"deltas": deltas, "finish": "tool_calls"}


def answers(text, *quotes, cause="license-wait", stance="agrees", fix=""):
    form = {"quotes": quotes, "cause": cause, "stance": stance, "text": text, "fix": fix}
    return calls(("final_answer", form))


def fails(status, message="no", **headers):
    return {"status": status, "message": message, "headers": headers}


def hangs():
    return {"hang": True}


class ScriptedModel:
    """A step may be a function of the request. The last step repeats."""

    def __init__(self):
        self.script, self.requests, self.times = [], [], []
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def next_step(self, request):
        step = self.script[min(len(self.requests), len(self.script) - 1)]
        self.requests.append(request)
        self.times.append(time.monotonic())
        return step(request) if callable(step) else step

    def sent(self, position=None):
        requests = self.requests if position is None else self.requests[position]
        return json.dumps(requests, ensure_ascii=False)

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        step = model.next_step(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if "once" in step:
            step["once"].wait(60)
        if "hang" in step:
            model.closing.wait(60)
        elif "status" in step:
            self._start(step["status"], "application/json", step["headers"])
            self.wfile.write(json.dumps({"error": {"message": step["message"]}}).encode())
        else:
            self._start(200, "text/event-stream", {})
            if "reads_for" in step:
                self._event({"choices": [], "prompt_progress": {"total": 3000, "processed": 0}})
                model.closing.wait(step["reads_for"])
            for delta in step["deltas"]:
                model.closing.wait(step.get("pause", 0))
                self._event({"choices": [{"index": 0, "delta": delta}]})
            if step["finish"]:
                self._event(
                    {"choices": [{"index": 0, "delta": {}, "finish_reason": step["finish"]}]}
                )
                self._event(
                    {"choices": [], "usage": {"prompt_tokens": 900, "completion_tokens": 40}}
                )
                self.wfile.write(b"data: [DONE]\n\n")

    def _start(self, status, content_type, headers):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def _event(self, chunk):
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def log_message(self, *_):
        pass
