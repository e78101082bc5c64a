"""What to do in place of those arguments of rtemis's plots that ours lack."""

import re
from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import ParamSpec, TypeVar

from pyrtemis.core.errors import ConfigTypeError, counted, suggestion

P = ParamSpec("P")
T = TypeVar("T")

_INSTEAD = {
    "filename|file_.*": "Save the Axes that it returns, with ax.figure.savefig(path).",
    "theme|palette|font_size": "Style it with plt.style.use(), or change the Axes that it returns.",
    "main|[xy]lab|[xy]lim": "Change the Axes that it returns, as in ax.set(title=..., xlim=...).",
    "width|height": "Give it Axes of that size, as ax=plt.subplots(figsize=...)[1].",
    "clustering_config": "Give group=cluster(x, config=...).clusters.",
    "fit": "draw_fit() draws a fitted line, from the true and the predicted values.",
    "fit_params": "Give a learner's setup as fit.",
}
_OTHERWISE = "In place of rtemis's arguments for style, change the Axes that it returns."


def refusing_r_arguments(plot: Callable[P, T]) -> Callable[P, T]:
    """Say what to do, where Python would only say that an argument is unexpected."""
    parameters = signature(plot).parameters
    n_positional = sum(each.kind is not each.KEYWORD_ONLY for each in parameters.values())

    @wraps(plot)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        for name in (name for name in kwargs if name not in parameters):
            fixes = (fix for names, fix in _INSTEAD.items() if re.fullmatch(names, name))
            fix = next(fixes, f"{suggestion(name, parameters)} {_OTHERWISE}")
            raise ConfigTypeError(f"{plot.__name__}() has no argument {name!r}. {fix}")
        if len(args) > n_positional:
            raise ConfigTypeError(
                f"{plot.__name__}() takes {counted(n_positional, 'argument')} by position. Give "
                "the others by name."
            )
        return plot(*args, **kwargs)

    return checked
