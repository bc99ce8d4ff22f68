# For other_peers.py: print the median seconds that lavaan takes on data.csv.
suppressMessages(library(lavaan))
data <- read.csv("data.csv")
model <- paste("eta =~", paste(names(data), collapse = " + "))
job <- switch(commandArgs(TRUE),
  cfa = function() cfa(model, data, std.lv = TRUE, meanstructure = TRUE, test = "none",
                       missing = if (anyNA(data)) "ml" else "listwise"),
  efa = function() efa(data, nfactors = 1:2, ordered = TRUE, se = "none"))
seconds <- function() system.time(suppressWarnings(job()))[["elapsed"]]
first <- seconds()
cat(if (first > 10) first else median(replicate(3, seconds())))
