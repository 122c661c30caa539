"""Settings of the manual's site, which `make docs` builds."""

from importlib import import_module, metadata

import typer

project = "hepshap"
author = "The hepshap developers"
release = metadata.version("hepshap")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 4
smartquotes = False  # It would turn --out into a dash.

default_role = "literal"
napoleon_use_ivar = True
autodoc_default_options = {
    "members": True,
    "special-members": "__call__",
    "exclude-members": "model_config",
    "inherited-members": "BaseModel,tuple,int,Enum,BaseException",
}
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autodoc_preserve_defaults = True
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"hepshap {release}"
html_copy_source = False
html_show_copyright = False


def append_help(app, page, source):
    """Fill the command reference with the output of each command's --help."""
    if page != "reference/commands":
        return
    for program in ("toptag", "pdfshap"):
        group = typer.main.get_command(import_module(f"{program}.cli").app)
        source[0] += f"\n## {program}\n\n{group.help}\n"
        for name, command in group.commands.items():
            context = typer.Context(command, info_name=f"{program} {name}", terminal_width=84)
            source[0] += f"\n### {context.info_name}\n\n```text\n{context.get_help()}\n```\n"


def setup(app):
    app.connect("source-read", append_help)
