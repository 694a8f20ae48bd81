require("http").createServer((req, res) => {
  const at = Number(new URL(req.url, "http://127.0.0.1").searchParams.get("pageToken"));
  const items = Array.from({ length: 20 }, (_, i) => `ERR${400100 + at + i}`);
  res.end(JSON.stringify({ total: 200, items, next: at + 20 < 200 ? at + 20 : null }));
}).listen(8733, "127.0.0.1");
