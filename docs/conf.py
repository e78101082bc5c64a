"""Builds the manual. From the repository's root: sphinx-build -W -c docs . docs/_build"""

import inspect
import re
from importlib import import_module

from pyrtemis.extend import Rule

project = "pyrtemis"
copyright = "The pyrtemis developers"
extensions = ["myst_parser"]
html_theme = "furo"
html_title = project
root_doc = "docs/index"
include_patterns = ["README.md", "docs/*.md", "vignettes/*.md"]
myst_enable_extensions = ["deflist"]
myst_heading_anchors = 3

MODULES = ["pyrtemis"]
MODULES += [f"pyrtemis.{name}" for name in ("r", "vtreat", "sklearn", "parity", "extend")]


def call_form(name, member):
    """The signature with defaults but no types, an argument to a line if it is long."""
    signature = inspect.signature(member)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    bare = [p.replace(default=...) if "\n" in repr(p.default) else p for p in bare]
    text = str(inspect.Signature(bare)).replace("Ellipsis", "...").replace("NOTHING", "...")
    text = re.sub(r"<function (\w+) at \w+>", r"\1", text)
    if len(name + text) > 80:
        text = "(\n    " + re.sub(r", (?=\*|\w+=)", ",\n    ", text[1:-1]) + ",\n)"
    return name + text


def entry(name, member):
    if isinstance(member, Rule):
        return f"### {name}\n\nThe rule of an option that takes {member.expects}.\n"
    called = name.startswith("setup_") or not inspect.isclass(member)
    call = f"```py\n{call_form(name, member)}\n```\n\n" if called else ""
    # An option's paragraph becomes an item of a definition list.
    doc = re.sub(r"^(`.+`)\n    ", r"\1\n: ", inspect.cleandoc(member.__doc__), flags=re.MULTILINE)
    return f"### {name}\n\n{call}{doc}\n"


def reference(module_name):
    module = import_module(module_name)
    names = sorted(module.__all__, key=lambda name: (name[0].isupper(), name.lower()))
    return "\n".join([f"## {module_name}\n", *(entry(n, getattr(module, n)) for n in names)])


def fill_reference(app, page, source):
    if page == "docs/reference":
        source[0] += "\n" + "\n".join(map(reference, MODULES))


def setup(app):
    app.connect("source-read", fill_reference)
