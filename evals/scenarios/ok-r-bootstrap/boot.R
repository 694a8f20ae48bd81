try(read.csv("cache.csv"))
x <- rnorm(1e5)
total <- 0
for (i in 1:1e7) total <- total + median(sample(x, replace = TRUE))
print(total)
