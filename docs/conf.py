"""Sphinx settings."""

import sklas

project = "sklas"
release = sklas.__version__
copyright = "the sklas developers"
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
html_theme = "furo"
html_title = "sklas"
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
default_role = "literal"
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "ignore_pattern": "lsl_replay",
    "abort_on_example_error": True,
    "download_all_examples": False,
}
