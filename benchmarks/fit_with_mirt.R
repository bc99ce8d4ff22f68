# For fitting_cost.py: time the fastest settings of R's mirt that reach exact.json on data.csv.
suppressMessages(library(mirt))
arguments <- commandArgs(TRUE)
tolerances <- as.numeric(arguments[c(2, 3, 3)])
data <- read.csv("data.csv")
exact <- jsonlite::fromJSON("exact.json")
y <- data[grep("^y", names(data))]

fit_and_score <- function(nodes, tol) {
  settings <- list(quadpts = nodes, TOL = tol, verbose = FALSE, technical = list(NCYCLES = 5000))
  if (arguments[1] == "regression") {
    fit <- do.call(mirt, c(list(y, 1, covdata = data[c("group", "age")], formula = ~ group + age), settings))
    items <- coef(fit, simplify = TRUE)$items
  } else {
    shared <- c(names(y)[-2], "free_means", "free_variances")
    fit <- do.call(multipleGroup, c(list(y, 1, group = factor(data$group), invariance = shared), settings))
    items <- coef(fit, simplify = TRUE)[[1]]$items
  }
  list(extract.mirt(fit, "logLik"), items[, "a1"], fscores(fit, quadpts = nodes)[, 1])
}

# If none is accurate, the defaults are timed, which favours the peer.
grid <- expand.grid(tol = c(1e-3, 1e-4, 1e-5), nodes = c(21, 31, 41, 61, 91))
chosen <- list(nodes = 61, tol = 1e-4, note = "never as accurate, so its defaults: ")
for (k in seq_len(nrow(grid))) {
  found <- suppressMessages(fit_and_score(grid$nodes[k], grid$tol[k]))
  if (all(mapply(function(a, b) max(abs(a - b)), found, exact) < tolerances)) {
    chosen <- list(nodes = grid$nodes[k], tol = grid$tol[k], note = "")
    break
  }
}
seconds <- median(replicate(3, system.time(fit_and_score(chosen$nodes, chosen$tol))[["elapsed"]]))
about <- sprintf("%s%d nodes, TOL %g, version %s", chosen$note, chosen$nodes, chosen$tol, packageVersion("mirt"))
cat(jsonlite::toJSON(list(seconds, about), auto_unbox = TRUE))
