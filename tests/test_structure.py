"""Rules about the package's source that the layers in pyproject.toml do not cover."""

import ast
from collections import defaultdict
from importlib.util import resolve_name

from tests.simulation import ROOT

SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text(encoding="utf-8")
    for path in sorted((ROOT / "bayesreg").rglob("*.py"))
}


def repeated_types(sources):
    """Each name of a class or of a `type` alias that has several definitions, with their files."""
    places = defaultdict(list)
    for module, source in sources.items():
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ClassDef | ast.TypeAlias):
                name = node.name if isinstance(node, ast.ClassDef) else node.name.id
                places[name.lstrip("_")].append(module)
    return {name: modules for name, modules in places.items() if len(modules) > 1}


def mutual_imports(sources):
    """The pairs of files that import each other, wherever the statements stand."""
    files = {module.removesuffix(".__init__"): module for module in sources}
    edges = set()
    for module, source in sources.items():
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                edges |= {(module, files.get(alias.name)) for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                package = module.rpartition(".")[0]
                base = resolve_name("." * node.level + (node.module or ""), package)
                names = [f"{base}.{alias.name}" for alias in node.names]
                edges |= {(module, files.get(name, files.get(base))) for name in names}
    return sorted((a, b) for a, b in edges if (b, a) in edges and a < b)


def test_no_type_name_is_defined_twice():
    assert repeated_types(SOURCES) == {}


def test_no_two_files_import_each_other():
    assert mutual_imports(SOURCES) == []


def test_both_rules_can_fail():
    sources = {
        "p.a": "if TYPE_CHECKING:\n    from p.b import Row\nclass Row: ...",
        "p.b": "def late():\n    from . import a\ntype Row = int",
        "p.c": "import p.a",
    }
    assert repeated_types(sources) == {"Row": ["p.a", "p.b"]}
    assert mutual_imports(sources) == [("p.a", "p.b")]
