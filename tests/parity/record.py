"""Records R's replies. From the repository: python -m tests.parity.record [path of Rscript]"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from pyrtemis.parity import write_for_r
from tests.parity.cases import CASES, REPLIES


def reply_to(name, edit=None):
    mod, x, arguments = CASES[name]()
    with TemporaryDirectory() as folder:
        write_for_r(mod, x, folder, **arguments)
        if edit:
            path = Path(folder, "request.json")
            path.write_text(json.dumps(edit(json.loads(path.read_text()))))
        subprocess.run([*(sys.argv[1:] or ["Rscript"]), "compare.R"], cwd=folder, check=True)
        return json.loads(Path(folder, "reply.json").read_bytes())


def with_one_cell_moved(request):
    request["x"][1]["values"][0] += 1
    return request


if __name__ == "__main__":
    replies = {name: reply_to(name) for name in CASES}
    # R is given a table whose first x2 is higher by 1, and its reply is passed off as the true one.
    planted = reply_to("scaled_folds", with_one_cell_moved)
    replies["planted"] = planted | {"request": replies["scaled_folds"]["request"]}
    for name, reply in replies.items():
        (REPLIES / f"{name}.json").write_text(json.dumps(reply, separators=(",", ":")) + "\n")
