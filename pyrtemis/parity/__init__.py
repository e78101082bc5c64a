"""Side by side with R: give rtemis or vtreat the same job, and see where the results part."""

from pyrtemis.parity.report import Comparison
from pyrtemis.parity.rscript import RError
from pyrtemis.parity.verbs import compare_with_r, compare_with_reply, write_for_r

__all__ = ["Comparison", "RError", "compare_with_r", "compare_with_reply", "write_for_r"]
