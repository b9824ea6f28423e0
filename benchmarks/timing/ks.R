# For each file of points, print the CPU seconds of the quickest way to the bandwidth, then to the corrected weights.
suppressMessages(library(ks))

quickest <- function(jobs) {
  best <- Inf
  for (job in jobs) {
    gc()
    value <- try(silent = TRUE, {
      setTimeLimit(cpu = best + 0.05)  # give up on a setting once it has lost
      start <- proc.time()
      result <- job()
      seconds <- sum((proc.time() - start)[1:2])
      setTimeLimit()
      result
    })
    setTimeLimit()
    if (inherits(value, "try-error")) next
    if (seconds < best) { best <- seconds; answer <- value }
  }
  list(seconds = best, answer = answer)
}

weights <- function(x, H, binned) {
  n <- nrow(x)
  at_points <- function(H) kde(x, H, eval.points = x, binned = binned, compute.cont = FALSE)$estimate
  density <- at_points(H)
  mean_square <- at_points(H / 2) / sqrt(det(4 * pi * H))
  (1 - (mean_square - density^2) / (n - 1) / density^2) / (n * density)
}

measure <- function(x) {
  select <- function(pilot, binned) function() Hpi(x, pilot = pilot, binned = binned)
  selectors <- list(select("dscalar", FALSE), select("unconstr", FALSE))
  # In three dimensions binning takes many times longer at these sizes, in calls that cannot be interrupted.
  binned <- if (ncol(x) == 2) list(select("dscalar", TRUE), select("unconstr", TRUE))
  selectors <- if (nrow(x) > 700) c(binned, selectors) else c(selectors, binned)  # the likely winner first
  H <- quickest(selectors)
  w <- quickest(lapply(c(FALSE, TRUE), function(binned) function() weights(x, H$answer, binned)))
  c(H$seconds, w$seconds)
}

set.seed(0)
invisible(measure(matrix(rnorm(200), 100)))  # R loads and compiles functions on first use
for (file in commandArgs(trailingOnly = TRUE)) cat(measure(as.matrix(read.table(file))), "\n")
