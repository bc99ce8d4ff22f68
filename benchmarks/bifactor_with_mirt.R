# Time mirt::bfactor, at the cheapest settings that come within the tolerances.
suppressMessages({library(mirt); library(jsonlite)})
limits <- as.numeric(commandArgs(trailingOnly = TRUE))
data <- read.csv("data.csv")
exact <- fromJSON("exact.json")
for (nodes in c(11, 15, 21, 31, 41, 61)) for (tolerance in c(1e-3, 1e-4, 1e-5)) {
  started <- Sys.time()
  fit <- bfactor(data, exact$groups, quadpts = nodes, TOL = tolerance, verbose = FALSE,
                 technical = list(NCYCLES = 5000))
  seconds <- as.numeric(Sys.time() - started, units = "secs")
  loadings <- coef(fit, simplify = TRUE)$items[, "a1"]
  is_near <- abs(extract.mirt(fit, "logLik") - exact$loglik) < limits[1]
  if (is_near && max(abs(loadings - exact$loadings)) < limits[2]) {
    cat(toJSON(list(seconds, sprintf("%d nodes, TOL %g", nodes, tolerance)), auto_unbox = TRUE))
    quit()
  }
  if (!is_near && tolerance < 1e-3) break
}
stop("no setting was accurate enough")
