"""R's rtemis and vtreat for Python: preprocess, resample, train and review.

The public names are listed in `__init__.pyi`. Each is imported when it is first used.
"""

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# `from pyrtemis import *` must not rebind a caller's `r` or `sklearn`.
__all__ = [name for name in _names if name not in {"extend", "parity", "r", "sklearn", "vtreat"}]
