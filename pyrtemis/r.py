"""The pieces of base R that translated scripts need, with R's numbers and R's printed text."""

from pyrtemis.base_r.factors import cut, factor
from pyrtemis.base_r.matrices import rbind, sapply
from pyrtemis.base_r.printing import show
from pyrtemis.base_r.sampling import rnorm, runif, sample, set_seed
from pyrtemis.base_r.stats import quantile, t_test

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
