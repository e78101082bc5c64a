# Repeats a pyrtemis job in rtemis (1.3.7 or 1.4) or vtreat, and writes down what R gets.
# Usage: Rscript compare.R [folder]. It reads request.json there, and writes reply.json.
# The request is data: nothing in it is parsed or evaluated as R code.

folder <- c(commandArgs(trailingOnly = TRUE), ".")[[1]]
request_file <- file.path(folder, "request.json")

need <- function(package) {
  if (!suppressMessages(requireNamespace(package, quietly = TRUE))) {
    stop("R has no package ", package, ". Install it in the R that runs this script.", call. = FALSE)
  }
}

for (locale in c("C.UTF-8", "en_US.UTF-8")) {
  if (!l10n_info()[["UTF-8"]]) suppressWarnings(Sys.setlocale("LC_CTYPE", locale))
}
invisible(Sys.setlocale("LC_TIME", "C"))
options(width = 80, digits = 7, scipen = 0, OutDec = ".", na.action = "na.omit")
options(contrasts = c(unordered = "contr.treatment", ordered = "contr.poly"))
RNGkind("Mersenne-Twister", "Inversion", "Rejection")

# Reading the request ----
# jsonlite's own simplifying would turn the label "NA" into a missing value.

need("jsonlite")
request <- jsonlite::read_json(request_file)
need(request[["package"]])

as_argument <- function(value) {
  if (!is.list(value)) value else if (is.null(names(value))) unlist(value) else lapply(value, as_argument)
}
as_numbers <- function(values) vapply(values, function(v) if (is.null(v)) NA_real_ else as.numeric(v), 0)

as_column <- function(column) {
  values <- as_numbers(column[["values"]])
  levels <- as.character(unlist(column[["levels"]]))
  switch(column[["type"]],
    double = values,
    integer = if (any(abs(values) > .Machine$integer.max, na.rm = TRUE)) values else as.integer(values),
    logical = as.logical(values),
    date = .Date(values),
    datetime = .POSIXct(values, column[["timezone"]]),
    character = levels[values],
    factor = structure(as.integer(values), levels = levels, class = "factor"),
    ordered = structure(as.integer(values), levels = levels, class = c("ordered", "factor"))
  )
}

as_table <- function(columns) {
  if (!is.null(columns)) list2DF(setNames(lapply(columns, as_column), vapply(columns, `[[`, "", "name")))
}

x <- as_table(request[["x"]])
dat_test <- as_table(request[["dat_test"]])
weights <- if (!is.null(request[["weights"]])) as_numbers(request[["weights"]])

# Collecting the reply ----
# Numbers go as text, since older versions of jsonlite write at most 15 digits.

parts <- list()
ignored <- character()

record <- function(stage, fit, what, values, names = NULL) {
  if (is.null(values)) return(invisible())
  numeric <- is.numeric(values)
  part <- list(stage = stage, fit = fit, what = what, names = if (!is.null(names)) I(names))
  part[[if (numeric) "numbers" else "text"]] <- I(
    if (numeric) replace(sprintf("%.17g", as.double(values)), is.na(values), "NaN") else as.character(values)
  )
  parts[[length(parts) + 1]] <<- part
}
record_named <- function(stage, fit, what, values) record(stage, fit, what, values, names(values))

record_table <- function(stage, fit, table) {
  for (i in seq_along(table)) {
    values <- table[[i]]
    is_time <- inherits(values, c("Date", "POSIXct"))
    record(stage, fit, names(table)[[i]], if (is_time || is.logical(values)) as.double(values) else values)
  }
}

printed <- function(object) gsub("\033\\[[0-9;]*m", "", capture.output(print(object)))

# rtemis ----

has <- function(name) name %in% getNamespaceExports("rtemis")

# Call the first of these constructors that this rtemis has, with the options that it takes.
setup <- function(kinds, arguments) {
  names <- paste0("setup_", kinds)
  constructor <- getExportedValue("rtemis", c(names[has(names)], names)[[1]])
  taken <- names(arguments) %in% names(formals(constructor))
  ignored <<- union(ignored, names(arguments)[!taken])
  do.call(constructor, arguments[taken])
}

options_of <- function(block, skip = NULL) as_argument(block[!names(block) %in% c("$schema", skip)])

preprocessor_config <- function(block, kinds) {
  arguments <- options_of(block)
  for (name in intersect(names(arguments), c("scale_centers", "scale_coefficients"))) {
    arguments[[name]] <- unlist(arguments[[name]])
  }
  setup(kinds, arguments)
}

resampler_config <- function(block) {
  type <- block[["type"]]
  if (has("setup_KFold")) setup(type, options_of(block, "type")) else setup("Resampler", options_of(block))
}

learner_config <- function(block) {
  given <- block[["hyperparameters"]]
  arguments <- options_of(given, c("base_learners", "meta_learner", "inner_resampling_config"))
  if (!is.null(given[["base_learners"]])) {
    arguments[["base_learners"]] <- lapply(given[["base_learners"]], learner_config)
    arguments[["meta_learner"]] <- learner_config(given[["meta_learner"]])
    arguments[["inner_resampling_config"]] <- resampler_config(given[["inner_resampling_config"]])
  }
  setup(block[["algorithm"]], arguments)
}

train_one <- function(config, x, dat_test, weights, resampler = NULL) {
  preprocessor <- config[["preprocessor_config"]]
  decomposition <- config[["decomposition_config"]]
  serial <- c(list(seed = request[["seed"]], on_error = "stop"), if (!has("setup_SerialExecution")) list(backend = "none"))
  set.seed(request[["seed"]])
  rtemis::train(x,
    dat_test = dat_test, weights = weights,
    preprocessor_config = if (!is.null(preprocessor)) {
      preprocessor_config(preprocessor, c("SupervisedPreprocessor", "Preprocessor"))
    },
    decomposition_config = if (!is.null(decomposition)) {
      setup(decomposition[["algorithm"]], options_of(decomposition[["config"]]))
    },
    hyperparameters = learner_config(config[["hyperparameters"]]),
    outer_resampling_config = resampler,
    execution_config = setup(c("SerialExecution", "ExecutionConfig"), serial), verbosity = 0L
  )
}

record_folds <- function(config) {
  folds <- rtemis::resample(x, config, verbosity = 0L)
  for (name in names(folds@resamples)) record("folds", name, "training rows", folds@resamples[[name]])
  folds
}

record_learned <- function(fit, preprocessor) {
  values <- preprocessor@values
  for (name in c("scale_centers", "scale_coefficients")) record_named("preprocessing", fit, name, values[[name]])
  for (name in c("one_hot_levels", "factor2integer_levels")) {
    record("preprocessing", fit, name, unlist(values[[name]]), rep(names(values[[name]]), lengths(values[[name]])))
  }
}

record_text <- function(fit, model) {
  lines <- printed(model)
  # pyrtemis prints as 1.4 does, which spells these differently from 1.3.7.
  lines <- sub("^( *)(Ppv|Npv|Auc)\\b", "\\1\\U\\2", lines, perl = TRUE)
  record("printed text", fit, "lines", sub("(Generalized Linear Model)", "(GLM (generalized linear model))", lines, fixed = TRUE))
}

record_model <- function(fit, model) {
  if (!is.null(model@preprocessor)) record_learned(fit, model@preprocessor)
  if (!is.null(model@decomposition) && inherits(pca <- model@decomposition@decom, "prcomp")) {
    for (name in colnames(pca$rotation)) record_named("components", fit, name, pca$rotation[, name])
  }
  if (model@algorithm %in% c("GLM", "GLMNET")) {
    sets <- coef(model@model)
    if (!is.list(sets)) sets <- list(estimates = sets)
    for (i in seq_along(sets)) record_named("coefficients", fit, names(sets)[[i]], as.matrix(sets[[i]])[, 1])
  }
  if (model@algorithm == "NNLS") record_named("coefficients", fit, "estimates", model@model@coefficients)
  if (model@algorithm %in% c("SuperLearner", "ModalityStacking")) {
    risks <- model@model@cv_risk
    for (name in c("cv_risk", "weight")) record("coefficients", fit, name, risks[[name]], risks[["learner"]])
  }
  classes <- model@type == "Classification"
  for (sample in c("training", "test")) {
    if (is.null(metrics <- S7::prop(model, paste0("metrics_", sample)))) next
    predicted <- S7::prop(model, paste0(if (classes) "predicted_prob_" else "predicted_", sample))
    record("predictions", fit, sample, t(predicted))
    record_named("metrics", fit, sample, unlist(if (classes) metrics@metrics$overall else metrics@metrics))
  }
}

# R has other names for the columns, so its coefficients take ours in their order.
mass_glm_job <- function() {
  table <- do.call(rtemis::massGLM, c(list(x, as_table(request[["y"]]), verbosity = 0L), request[["arguments"]]))@summary
  coefnames <- unlist(request[["coefnames"]])
  for (statistic in names(request[["stages"]])) {
    columns <- grep(paste0("^", statistic, "_"), names(table))
    for (i in seq_along(columns)) {
      record(request[["stages"]][[statistic]], "", c(coefnames, names(table))[[i]], table[[columns[[i]]]], unlist(request[["ynames"]]))
    }
  }
}

train_job <- function() {
  configs <- request[["configs"]]
  if (is.null(request[["resampler"]])) {
    model <- train_one(configs[[1]], x, dat_test, weights)
    record_model("", model)
    return(record_text("", model))
  }
  resampler <- resampler_config(request[["resampler"]])
  resamples <- record_folds(resampler)@resamples
  if (is.null(names(configs))) {
    model <- train_one(configs[[1]], x, NULL, weights, resampler)
    for (name in names(model@models)) record_model(name, model@models[[name]])
    for (sample in c("training", "test")) {
      metrics <- S7::prop(model, paste0("metrics_", sample))
      record_named("metrics", "mean", sample, unlist(metrics@mean_metrics))
      record_named("metrics", "sd", sample, unlist(metrics@sd_metrics))
    }
    return(record_text("", model))
  }
  # Each resample has options of its own, which one call of train() cannot take.
  cases <- x[!names(x) %in% request[["resampler"]][["id_strat"]]]
  for (name in names(configs)) {
    rows <- resamples[[name]]
    model <- train_one(configs[[name]], cases[rows, ], cases[-rows, ], weights[rows])
    record_model(name, model)
    record_text(name, model)
  }
}

resample_job <- function() record_folds(resampler_config(request[["resampler"]]))

preprocess_job <- function() {
  fitted <- rtemis::preprocess(x, preprocessor_config(request[["config"]], "Preprocessor"), verbosity = 0L)
  record_learned("", fitted)
  record_preprocessed <- function(stage, table) {
    table <- as.data.frame(table)
    record(stage, "layout", "types", vapply(table, function(column) class(column)[[1]], ""), names(table))
    levels <- lapply(table, levels)
    record(stage, "layout", "levels", unlist(levels), rep(names(table), lengths(levels)))
    record_table(stage, "", table)
  }
  record_preprocessed("training rows", rtemis::preprocessed(fitted))
  if (!is.null(dat_test)) {
    record_preprocessed("test rows", rtemis::apply_preprocessor(fitted, dat_test, verbosity = 0L))
  }
}

cluster_job <- function() {
  algorithm <- request[["config"]][["algorithm"]]
  config <- setup(algorithm, options_of(request[["config"]][["config"]]))
  set.seed(request[["seed"]])
  fit <- rtemis::cluster(x, algorithm = algorithm, config = config, verbosity = 0L)
  record("clusters", "", "labels", fit@clusters)
  if (algorithm != "DBSCAN") {
    record("later draws", "", "runif", runif(1))
    record_table("centers", "", as.data.frame(if (isS4(fit@clust)) fit@clust@centers else fit@clust[["centers"]]))
  }
  if (algorithm == "CMeans") record_table("memberships", "", as.data.frame(fit@clust[["membership"]]))
  lines <- printed(fit)
  record("printed text", "", "lines", lines[cumsum(grepl("^ *cluster_config:", lines)) == 0][-2])
}

decomp_job <- function() {
  algorithm <- request[["config"]][["algorithm"]]
  config <- setup(algorithm, options_of(request[["config"]][["config"]]))
  if (algorithm == "NMF") need("NMF") # Before the seed, which loading it could move.
  set.seed(request[["seed"]])
  fit <- rtemis::decomp(x, algorithm = algorithm, config = config, verbosity = 0L)
  if (algorithm != "ICA") record_table("components", "", as.data.frame(fit@transformed))
  if (algorithm != "Isomap") {
    record_table("reconstruction", "", rtemis::reconstruct(fit, if (is.null(dat_test)) x else dat_test, verbosity = 0L))
  }
  record_named("metrics", "", "values", unlist(rtemis::decomp_metrics(fit, x, dat_test, verbosity = 0L)@metrics))
}

# vtreat ----

missingness_job <- function() {
  plan <- do.call(vtreat::design_missingness_treatment, c(list(x), options_of(request[["arguments"]])))
  record_table("prepared rows", "", vtreat::prepare(plan, if (is.null(dat_test)) x else dat_test))
  record("printed text", "", "lines", printed(plan))
}

treat_job <- function() {
  arguments <- c(options_of(request[["arguments"]]), list(weights = weights, verbose = FALSE))
  if (!is.null(target <- arguments[["outcometarget"]]) && is.numeric(x[[arguments[["outcomename"]]]])) {
    arguments[["outcometarget"]] <- as.numeric(target)
  }
  coders <- list(
    solve_piecewise = vtreat::solve_piecewise, solve_piecewisec = vtreat::solve_piecewisec,
    square_window = vtreat::square_window, square_windowc = vtreat::square_windowc
  )
  arguments[["customCoders"]] <- lapply(arguments[["customCoders"]], function(name) coders[[name]])
  drawn <- 0
  if (request[["function"]] != "designTreatmentsZ") {
    arguments[["splitFunction"]] <- function(nRows, nSplits, dframe, y) {
      drawn <<- drawn + 1
      if (is.null(request[["seed"]])) {
        given <- request[["folds"]]
        return(lapply(given[[min(drawn, length(given))]], as_argument))
      }
      plan <- if (is.null(split <- request[["split"]])) {
        vtreat::buildEvalSets(nRows, y = y, nSplits = nSplits)
      } else {
        getExportedValue("vtreat", split)(nRows, nSplits, dframe, y)
      }
      for (i in seq_along(plan)) record("folds", paste("plan", drawn), paste("fold", i), sort(plan[[i]]$app))
      plan
    }
  }
  if (!is.null(request[["seed"]])) set.seed(request[["seed"]])
  result <- do.call(getExportedValue("vtreat", request[["function"]]), c(list(x), arguments))
  first_of <- function(from, names) from[[intersect(names, names(from))[1]]]
  is_plan <- inherits(result, "treatmentplan")
  plan <- if (is_plan) result else first_of(result, c("treatments", "treat_m"))
  scores <- if (is.null(plan[["scoreFrame"]])) result[["score_frame"]] else plan[["scoreFrame"]]
  for (name in names(scores)) {
    values <- scores[[name]]
    stage <- if (name == "recommended") "recommendations" else "scores"
    record(stage, "", name, if (is.logical(values)) as.double(values) else values, scores$varName)
  }
  variables <- function(table) table[!names(table) %in% arguments[["outcomename"]]]
  if (!is_plan) record_table("cross frame", "", variables(first_of(result, c("crossFrame", "cross_frame"))))
  prepared <- vtreat::prepare(plan, if (is.null(dat_test)) x else dat_test,
    scale = isTRUE(arguments[["scale"]]), doCollar = isTRUE(arguments[["doCollar"]])
  )
  record_table("prepared rows", "", variables(prepared))
  record("printed text", "", "lines", printed(plan))
}

# Running ----
# pyrtemis orders levels as an English locale does, and vtreat's variables by code point.

invisible(Sys.setlocale("LC_COLLATE", "C"))
if (request[["package"]] == "rtemis") {
  if (capabilities("ICU")) icuSetCollate(locale = "en_US")
  # rtemis finds some of its own functions by name, on the search path.
  suppressMessages(library(rtemis))
}

job <- switch(request[["job"]],
  massGLM = mass_glm_job,
  cluster = cluster_job,
  decomp = decomp_job,
  missingness = missingness_job,
  train = train_job, resample = resample_job, preprocess = preprocess_job, treat = treat_job
)
error <- tryCatch({
  suppressWarnings(job())
  NULL
}, error = function(condition) {
  if (inherits(condition, c("rtemis_dependency_error", "packageNotFoundError"))) stop(condition)
  gsub("\033\\[[0-9;]*m", "", conditionMessage(condition))
})

jsonlite::write_json(list(
  request = unname(tools::md5sum(request_file)),
  versions = paste0("R ", getRversion(), ", ", request[["package"]], " ", packageVersion(request[["package"]])),
  ignored = I(ignored), error = error, parts = parts
), file.path(folder, "reply.json"), auto_unbox = TRUE, null = "null")
