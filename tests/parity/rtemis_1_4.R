# An R profile that gives rtemis 1.3.7 the constructors of 1.4, and hides those that 1.4 dropped.
local({
  rtemis <- suppressMessages(loadNamespace("rtemis"))
  without <- function(f, dropped) {
    g <- function() do.call(f, as.list(match.call())[-1])
    formals(g) <- formals(f)[!names(formals(f)) %in% dropped]
    g
  }
  constructors <- list(
    setup_KFold = function(n_resamples = 10L, stratify_var = NULL, strat_n_bins = 4L, id_strat = NULL, seed = NULL) {
      rtemis$setup_Resampler(n_resamples, "KFold", stratify_var, strat_n_bins = strat_n_bins, id_strat = id_strat, seed = seed)
    },
    setup_SerialExecution = function(on_error = "continue", seed = NULL) {
      rtemis$setup_ExecutionConfig("none", on_error = on_error, seed = seed)
    },
    setup_SupervisedPreprocessor = without(rtemis$setup_Preprocessor, c("complete_cases", "impute_discrete"))
  )
  exports <- getNamespaceInfo(rtemis, "exports")
  # A loaded namespace takes no new names, so each constructor moves into the place of an unused one.
  places <- c("setup_TabNet", "setup_BART", "setup_UMAP")
  for (i in seq_along(places)) {
    unlockBinding(places[[i]], rtemis)
    assign(places[[i]], constructors[[i]], rtemis)
    assign(names(constructors)[[i]], places[[i]], exports)
  }
  rm("setup_Resampler", "setup_ExecutionConfig", "setup_Preprocessor", envir = exports)
})
