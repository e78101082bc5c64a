"""The list of the `draw_` functions."""

import pyrtemis
from pyrtemis.core.listing import listing
from pyrtemis.core.notices import write_line
from pyrtemis.core.options import integer
from pyrtemis.core.records import NamedList


def available_draw(verbosity: int = 1) -> NamedList[str]:
    """Print and return the functions that draw from vectors, each with its description.

    - `verbosity`: 0 only returns them.
    """
    names = [name for name in dir(pyrtemis) if name.startswith("draw_")]
    found = {name: (getattr(pyrtemis, name).__doc__ or "").partition("\n")[0] for name in names}
    if integer()("verbosity", verbosity) > 0:
        write_line(f"Available draw functions:\n{listing(found, pad=2, classes=False)}")
    return NamedList.of(found.items())
