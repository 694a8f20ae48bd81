seen <- character()
message("waiting for run/final_summary.txt")
repeat {
  ended <- file.exists("run/final_summary.txt")
  for (f in setdiff(list.files("run/pass", full.names = TRUE), seen)) {
    cat(basename(f), sum(scan(f, quiet = TRUE)), "\n", file = "yield.tsv", append = TRUE)
    seen <- c(seen, f)
  }
  if (ended) break
  Sys.sleep(5)
}
