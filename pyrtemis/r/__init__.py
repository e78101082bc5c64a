"""The pieces of base R that translated scripts need, with R's numbers and R's printed text."""

from pyrtemis.r.factors import cut, factor
from pyrtemis.r.matrices import rbind, sapply
from pyrtemis.r.printing import show
from pyrtemis.r.sampling import rnorm, runif, sample, set_seed
from pyrtemis.r.stats import quantile, t_test

__all__ = [
    "cut",
    "factor",
    "quantile",
    "rbind",
    "rnorm",
    "runif",
    "sample",
    "sapply",
    "set_seed",
    "show",
    "t_test",
]
