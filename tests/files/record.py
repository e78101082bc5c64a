"""Saves each example that has no file of format 2 yet. A file, once written, is never made again.

Run it as `python -m tests.files.record`.
"""

import json

import pyrtemis as rt
from tests.files.examples import EXAMPLES, as_lists, output, quietly, trained
from tests.recorded import FIXTURES

FORMAT_2 = FIXTURES / "saved" / "format2"
SLOW = {"umap": lambda: trained(rt.setup_GLM(), decomposition_config=rt.setup_UMAP(n_neighbors=5))}

if __name__ == "__main__":
    FORMAT_2.mkdir(exist_ok=True)
    for name, make in (EXAMPLES | SLOW).items():
        if not (file := FORMAT_2 / f"{name}.pyrtemis").exists():
            quietly(rt.save, made := quietly(make), file)
            then = {"title": str(made).splitlines()[0], "output": as_lists(quietly(output, made))}
            file.with_suffix(".json").write_text(json.dumps(then), encoding="utf-8")
