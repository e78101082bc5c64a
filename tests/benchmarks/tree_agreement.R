# Runs rpart or ranger on the jobs that tree_agreement.py wrote. Usage: Rscript tree_agreement.R file

path <- commandArgs(trailingOnly = TRUE)[[1]]

as_column <- function(column) {
  values <- vapply(column$values, function(v) if (is.null(v)) NA_real_ else as.numeric(v), 0)
  if (!length(column$levels)) return(values)
  class <- c(if (column$type == "ordered") "ordered", "factor")
  structure(as.integer(values), levels = unlist(column$levels), class = class)
}

run <- function(job) {
  x <- list2DF(setNames(lapply(job$x, as_column), vapply(job$x, `[[`, "", "name")))
  training <- x[unlist(job$training), ]
  options <- lapply(job$options, unlist)
  if (job$learner == "CART") {
    usual <- list(minsplit = 2, minbucket = 1, maxdepth = 20, xval = 0, weights = rep(1, nrow(training)))
    arguments <- c(list(y ~ ., training), modifyList(usual, options))
    seconds <- system.time({
      fit <- do.call(rpart::rpart, arguments)
      predicted <- list(predict(fit, x))
    })
    more <- list(importance = as.list(fit$variable.importance), cptable = fit$cptable,
                 text = capture.output(print(fit)))
  } else if (job$learner == "Survival") {
    usual <- list(x = training[setdiff(names(x), c("time", "y"))], importance = "impurity", seed = 1,
                  y = survival::Surv(training$time, training$y), num.threads = 1, verbose = FALSE)
    grow <- ranger::ranger
    seconds <- system.time({
      fit <- do.call(grow, c(usual, options[names(options) != "horizon"]))
      hazards <- predict(fit, x[!unlist(job$training), ], num.threads = 1, verbose = FALSE)$chf
    })
    predicted <- list(rowSums(hazards), hazards[, findInterval(options$horizon, fit$unique.death.times)])
    more <- list()
  } else {
    usual <- list(x = training[-ncol(x)], y = training$y, probability = is.factor(x$y),
                  importance = "impurity", num.threads = 1, verbose = FALSE)
    predicted <- list()
    seconds <- system.time(for (seed in seq_len(job$n_seeds)) {
      fit <- do.call(ranger::ranger, c(modifyList(usual, options), seed = seed))
      predicted[[seed]] <- predict(fit, x, num.threads = 1, verbose = FALSE)$predictions
    }) / job$n_seeds
    more <- list(importance = as.list(fit$variable.importance), oob_error = fit$prediction.error)
  }
  c(list(predicted = lapply(predicted, unname), seconds = sum(seconds[1:2])), more)
}

results <- lapply(jsonlite::read_json(path), run)
jsonlite::write_json(results, path, digits = NA, auto_unbox = TRUE)
