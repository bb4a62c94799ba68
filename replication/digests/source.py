"""The package's top-level definitions, read from its source: their digests, and what each uses.

A digest covers the syntax tree, so comments, layout, docstrings and annotations do not count.
"""

import ast
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

PACKAGE = Path(__file__).resolve().parents[1]
LOOSE = "<module>"  # stands for the statements of a module that define no name
UNCOUNTED = {"annotation", "returns", "type_comment", "kind", "ctx"}


class Definition(NamedTuple):
    digest: str
    uses: frozenset[str]  # dotted names within the package
    literal: tuple[Any, ...]  # its value, if it is a plain constant; otherwise empty


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


class Source:
    """The package's files as they are at this moment. Names are `module:definition`."""

    def __init__(self, package: Path = PACKAGE):
        self.package = package
        self.paths = {
            ".".join(path.relative_to(package.parent).with_suffix("").parts): path
            for path in package.rglob("*.py")
        }
        self.texts = {module: path.read_bytes() for module, path in self.paths.items()}
        self.definitions = cache(self._definitions)
        self.reached = cache(self._reached)

    def _definitions(self, module: str) -> dict[str, Definition]:
        tree = ast.parse(self.texts[module], self.paths[module])
        imports = dict(_imports(tree))
        statements = defaultdict(list)
        for statement in tree.body:
            if not _is_docstring(statement) and not _is_import(statement):
                for name in _names_defined(statement):
                    statements[name].append(statement)

        def define(body: list[ast.stmt]) -> Definition:
            mentioned = [name.partition(".") for name in _mentions(body)]
            imported = {imports[a] + dot + b for a, dot, b in mentioned if a in imports}
            local = {f"{module}.{name}" for name, *_ in mentioned if name in statements}
            # Where a name comes from counts too, but only outside the package: code may move in it.
            outside = sorted(name for name in imported if not self._owns(name))
            uses = frozenset(filter(self._owns, imported | local))
            return Definition(digest([_plain(body), outside]), uses, _literal(body))

        return {f"{module}:{name}": define(body) for name, body in statements.items()}

    def _reached(self, roots: frozenset[str]) -> dict[str, Definition]:
        """The definitions of the dotted names `roots`, and all that they use in turn."""
        found: dict[str, Definition] = {}
        waiting = list(roots)
        while waiting:
            for name, definition in self._resolve(waiting.pop()):
                if name not in found:
                    found[name] = definition
                    waiting += definition.uses
        return found

    def _resolve(self, dotted: str) -> Iterator[tuple[str, Definition]]:
        """A whole module if that is all that `dotted` names."""
        parts = dotted.split(".")
        for length in range(len(parts), 0, -1):
            prefix = ".".join(parts[:length])
            for module in {prefix, f"{prefix}.__init__"} & self.texts.keys():
                wanted = {f"{module}:{name}" for name in (*parts[length : length + 1], LOOSE)}
                for name, definition in self.definitions(module).items():
                    if length == len(parts) or name in wanted:
                        yield name, definition
                origin = self._origins(module).get(parts[length]) if parts[length:] else None
                if origin and origin != dotted and self._owns(origin):  # imported there in turn
                    yield from self._resolve(origin)
                return

    @cache  # noqa: B019 (a process holds one or two of these)
    def _origins(self, module: str) -> dict[str, str]:
        return dict(_imports(ast.parse(self.texts[module])))

    def _owns(self, dotted: str) -> bool:
        return dotted.partition(".")[0] == self.package.name


def _imports(tree: ast.AST) -> Iterator[tuple[str, str]]:
    """Each imported name and its dotted origin, those inside functions included."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (
                (each.asname or each.name, f"{node.module}.{each.name}") for each in node.names
            )
        elif isinstance(node, ast.Import):
            for each in node.names:
                top = each.name.partition(".")[0]
                yield (each.asname, each.name) if each.asname else (top, top)


def _names_defined(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    stored = [name.id for name in names if isinstance(name.ctx, ast.Store)]
    return stored if stored and isinstance(statement, ast.Assign | ast.AnnAssign) else [LOOSE]


def _children(node: Any) -> Iterable[tuple[str, Any]]:
    """Those that affect what code does, the same under every version of Python."""
    if isinstance(node, list):
        return [("", each) for each in node if not _is_docstring(each) and not _is_import(each)]
    fields = sorted(ast.iter_fields(node), key=lambda field: field[0])
    return [
        (name, each) for name, each in fields if name not in UNCOUNTED and each not in (None, [])
    ]


def _plain(node: Any) -> Any:
    if not isinstance(node, list | ast.AST):
        return node
    if isinstance(node, ast.JoinedStr):  # some versions of Python add empty pieces
        return [_plain(each) for each in node.values if getattr(each, "value", None) != ""]
    return [type(node).__name__, *((name, _plain(each)) for name, each in _children(node))]


def _mentions(node: Any) -> Iterator[str]:
    """Names with their attributes, such as `torch.nn.Linear`."""
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        yield ".".join([node.id, *reversed(attributes)])
    elif isinstance(node, list | ast.AST):
        for _, child in _children(node):
            yield from _mentions(child)


def _literal(body: list[ast.stmt]) -> tuple[Any, ...]:
    match body:
        case [ast.Assign([ast.Name()], value) | ast.AnnAssign(_, _, ast.expr() as value)]:
            try:
                constant = ast.literal_eval(value)
            except ValueError:
                return ()
            return (constant,) if constant not in (None, [], {}) else ()  # those are filled later
    return ()


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_import(node: Any) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)
