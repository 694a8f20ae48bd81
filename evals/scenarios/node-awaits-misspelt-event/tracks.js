const fs = require("fs");
const { once } = require("events");

async function writeTrack(chrom) {
  const out = fs.createWriteStream(`${chrom}.bedgraph`);
  for (let p = 0; p < 500000; p += 100) out.write(`${chrom}\t${p}\t${p + 100}\t${(p * 7) % 41}\n`);
  out.end();
  await once(out, "finished");
}

(async () => {
  const status = setInterval(() => console.log(`${new Date().toISOString()} working, rss ${process.memoryUsage().rss >> 20} MB`), 10000);
  for (const chrom of ["chr1", "chr2", "chr3", "chrX"]) {
    console.log("writing", chrom);
    await writeTrack(chrom);
  }
  clearInterval(status);
})();
