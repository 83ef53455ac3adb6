"""What a newcomer needs in order to read the source, and no linter checks."""

import ast

from tests.support.readme import ROOT

SOURCES = sorted([*ROOT.glob("src/**/*.py"), *ROOT.glob("operator/**/*.py")])


def test_every_module_and_public_class_says_what_it_is():
    silent = [
        f"{path.relative_to(ROOT)} {getattr(node, 'name', '')}"
        for path in SOURCES
        for tree in [ast.parse(path.read_text())]
        for node in [tree, *tree.body]
        if node is tree or (isinstance(node, ast.ClassDef) and not node.name.startswith("_"))
        if not ast.get_docstring(node)
    ]
    assert SOURCES and silent == []
