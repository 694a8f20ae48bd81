let start = 0, used = 0;
require("http").createServer((req, res) => {
  if (Date.now() - start > 7000) { start = Date.now(); used = 0; }
  if (++used > 5) { res.writeHead(429, { "Retry-After": "8" }); return res.end(); }
  res.end(JSON.stringify({ id: req.url.split("/").pop(), consequence: "missense_variant" }));
}).listen(8712, "127.0.0.1");
