const fs = require("fs");
(async () => {
  let next = 0, count = 0;
  do {
    const page = await (await fetch(`http://127.0.0.1:8733/runs?study=PRJEB1787&page_token=${next}`)).json();
    fs.appendFileSync("runs.tsv", page.items.join("\n") + "\n");
    console.log(`${(count += page.items.length)} runs listed`);
    next = page.next;
    await new Promise(r => setTimeout(r, 2000));
  } while (next);
})();
