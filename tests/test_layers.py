"""Imports point one way: a package imports only those on lower lines of LAYERS."""

import ast
from pathlib import Path

import packfed

LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"api"},
    {"runs", "report"},
    {"protocols"},
    {"he", "net", "models", "tables"},
    {"batch", "job"},
    {"devices"},
    {"_core", "files"},
    {"errors"},
]
HEIGHT = {name: -line for line, names in enumerate(LAYERS) for name in names}
ROOT = Path(packfed.__file__).parent


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (name.split(".")[1] for name in names if name.startswith("packfed."))


def test_imports_point_down():
    upward = [
        f"{path.relative_to(ROOT)} imports {target}"
        for path in ROOT.rglob("*.py")
        for own in [path.relative_to(ROOT).parts[0].removesuffix(".py")]
        for target in imported_packages(path)
        if target != own and HEIGHT[target] >= HEIGHT[own]
    ]
    assert upward == []
