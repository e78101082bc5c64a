# Prints what base R computes from a seed. Usage: Rscript base_r.R <seed>
set.seed(as.integer(commandArgs(trailingOnly = TRUE)))
digits <- function(x) sprintf("%.17g", x)

n <- sample(200:400, 1)
draws <- list(
  n = n, permutation = sample(n), few = sample(1e6, 20), replaced = sample(7, n, TRUE),
  weighted = sample(9, 4, prob = 1:9), normal = digits(rnorm(n, 3, 2))
)

# Continuous values, so that none lies on a break. Weak effects, so that nothing separates.
x <- data.frame(a = rnorm(n), b = rnorm(n, 50, 10), c = rexp(n))
x$d <- x$a + x$b / 20 + rnorm(n)
g <- factor(sample(rep_len(c("u", "v", "w"), n)))
y <- 0.5 * x$a - 0.3 * x$c + 0.4 * (g == "v") + rlogis(n)
n_bins <- sample(2:9, 1)
bins <- cut(x$b, n_bins)
probs <- runif(6)
fit <- function(y, family) digits(coef(summary(glm(y ~ ., family, cbind(x, g = g)))))
pca <- prcomp(x, scale. = TRUE)

cat(jsonlite::toJSON(list(
  draws = draws, x = lapply(x, digits), g = g, y = digits(y),
  n_bins = n_bins, levels = levels(bins), codes = as.integer(bins),
  probs = digits(probs), quantiles = digits(quantile(x$c, probs)),
  gaussian = fit(y, gaussian), binomial = fit(y > 0, binomial),
  sdev = digits(pca$sdev), rotation = digits(pca$rotation)
), auto_unbox = TRUE))
