# Simulates data.csv, and stores R mirt's fits of it in answers.json. Run it in this folder.
library(mirt)
set.seed(1)
n <- 400
group <- rep(0:1, each = n / 2)
x <- round(rnorm(n), 1)
eta <- rnorm(n, 0.5 * group + 0.4 * x, exp(0.2 * group))
loading <- c(1.0, 1.4, -1.2, 1.8, 0.8, 2.2)
intercept <- c(0.5, -0.4, 0.2, -1.0, 1.2, -0.6)
y <- sapply(1:6, function(i) {
  dif <- (i == 2) * group * (0.8 - 0.4 * eta)
  rbinom(n, 1, plogis(intercept[i] + loading[i] * eta + dif))
})
colnames(y) <- paste0("y", 1:6)
write.csv(data.frame(y, group, x), "data.csv", row.names = FALSE, quote = FALSE)

exact <- list(quadpts = 121, TOL = 1e-9, verbose = FALSE,
              technical = list(theta_lim = c(-10, 10), NCYCLES = 20000))
item_estimates <- function(items) {
  c(setNames(items[, "a1"], paste0(rownames(items), ".loading")),
    setNames(items[, "d"], paste0(rownames(items), ".intercept")))
}
answer <- function(fit, estimates) {
  eap <- fscores(fit, quadpts = 121, theta_lim = c(-10, 10))[, 1]
  rows <- seq(1, n, by = 20)
  list(loglik = extract.mirt(fit, "logLik"), estimates = as.list(estimates),
       rows = rows - 1, eap = eap[rows])
}

plain <- do.call(mirt, c(list(y, 1), exact))
regression <- do.call(mirt, c(list(y, 1, covdata = data.frame(group, x), formula = ~ group + x), exact))
betas <- coef(regression, simplify = TRUE)$lr.betas
groups <- do.call(multipleGroup, c(list(
  y, 1, group = factor(group), invariance = c(colnames(y)[-2], "free_means", "free_variances")
), exact))
by_group <- coef(groups, simplify = TRUE)
shift <- by_group[[2]]$items["y2", ] - by_group[[1]]$items["y2", ]

jsonlite::write_json(list(
  versions = paste("R", getRversion(), "with mirt", packageVersion("mirt")),
  fits = list(
    two_parameter = answer(plain, item_estimates(coef(plain, simplify = TRUE)$items)),
    latent_regression = answer(regression, c(
      item_estimates(coef(regression, simplify = TRUE)$items),
      "mean:group" = betas["group", 1], "mean:x" = betas["x", 1])),
    two_groups = answer(groups, c(
      item_estimates(by_group[[1]]$items),
      "y2.loading:group" = shift[["a1"]], "y2.intercept:group" = shift[["d"]],
      "mean:group" = by_group[[2]]$means[[1]], "logvar:group" = log(by_group[[2]]$cov[[1]])))
  )
), "answers.json", auto_unbox = TRUE, digits = 6, pretty = TRUE)
