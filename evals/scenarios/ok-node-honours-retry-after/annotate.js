const fs = require("fs");
(async () => {
  for (let n = 0; n < 1000; ) {
    const res = await fetch(`http://127.0.0.1:8712/vep/rs${7000 + n}`);
    const body = await res.text();
    if (res.ok) { fs.appendFileSync("variants.jsonl", body + "\n"); n++; continue; }
    console.error(`ERROR ${res.status} ${res.statusText}, retrying`);
    await new Promise(r => setTimeout(r, 1000 * res.headers.get("retry-after")));
  }
})();
