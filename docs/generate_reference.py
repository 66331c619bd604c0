"""Write `reference.md` from the signatures and docstrings of the public names.

Usage: python docs/generate_reference.py
"""

import ast
import inspect
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

import vqbench

PACKAGE_DIRECTORY = Path(vqbench.__file__).parent
REFERENCE_PATH = Path(__file__).with_name("reference.md")
INTRODUCTION = """# API reference

Generated from the docstrings by `python docs/generate_reference.py`. Import each name from
`vqbench`, unless its heading gives another module.
"""
# The title of each section, and the modules and packages whose public names it lists.
SECTIONS = {
    "Experiments": ["experiments"],
    "Results and reports": ["results", "reports"],
    "Your own recordings": ["separation", "inspection"],
    "Methods and scores": ["protocols", "references", "methods", "scoring"],
    "Codebooks and slots": ["codebooks", "fisher_information"],
    "The pair search": ["search"],
    "Corpora": ["corpus"],
    "Audio": ["audio", "stft"],
}
DEFAULT_SECTION = "Utilities"
WHOLE_MODULES = {"Hook specifications": "hookspecs", "Tags": "tags", "Testing": "testing"}


def parse_module(module_name: str) -> list[ast.stmt]:
    """Return the top-level statements of a module, named relative to `vqbench`."""
    path = PACKAGE_DIRECTORY.joinpath(*module_name.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.parse(path.read_text(encoding="utf-8")).body


def get_defined_name(statement: ast.stmt) -> str:
    """Return the name that a statement defines, or "" if it defines none."""
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            is_overload = "overload" in map(ast.unparse, statement.decorator_list)
            return "" if is_overload else name
        case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return ""


def is_public(name: str) -> bool:
    return name == "__call__" or bool(name and not name.startswith("_"))


def format_docstring(text: str | None) -> list[str]:
    if not text:
        return []
    return [f'"""{text}\n"""' if "\n" in text else f'"""{text}"""']


def format_definitions(statements: list[ast.stmt], name: str | None = None) -> Iterator[str]:
    """Yield the stub of the definition of `name`, or of every public definition."""
    for statement, following in zip(statements, [*statements[1:], None], strict=True):
        defined_name = get_defined_name(statement)
        if not is_public(defined_name) or name not in (None, defined_name):
            continue
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            yield format_callable(statement)
            continue
        docstring = following and ast.get_docstring(ast.Module([following], []))
        yield "\n".join([ast.unparse(statement), *format_docstring(docstring)])


def format_callable(definition: ast.FunctionDef | ast.ClassDef) -> str:
    """Return the signature and docstring of a function, or of a class and its public members."""
    body = format_docstring(ast.get_docstring(definition))
    if isinstance(definition, ast.ClassDef):
        header = f"class {definition.name}({', '.join(map(ast.unparse, definition.bases))}):"
        header = header.replace("()", "")
        body += format_definitions(definition.body)
    else:
        returns = f" -> {ast.unparse(definition.returns)}" if definition.returns else ""
        header = f"def {definition.name}({ast.unparse(definition.args)}){returns}:"
        for decorator in map(ast.unparse, definition.decorator_list):
            if decorator.endswith(("property", "classmethod")):
                header = f"@{decorator.removeprefix('cached_')}\n{header}"
    return header + "\n" + indent("\n".join(body or ["..."]), "    ")


def list_public_names() -> Iterator[tuple[str, str]]:
    """Yield the defining module and the name of everything that `vqbench` exports."""
    stub = ast.parse((PACKAGE_DIRECTORY / "__init__.pyi").read_text(encoding="utf-8"))
    for statement in stub.body:
        if isinstance(statement, ast.ImportFrom) and statement.module:
            for alias in statement.names:
                value = getattr(vqbench, alias.name)
                module_name = statement.module
                if (inspect.isfunction(value) or inspect.isclass(value)) and (
                    value.__module__.startswith("vqbench.")
                ):
                    module_name = value.__module__.removeprefix("vqbench.")
                yield module_name, alias.name


def build_reference() -> str:
    """Return the Markdown text of the reference."""
    entries = defaultdict(list)
    for module_name, name in sorted(list_public_names(), key=lambda item: item[1].lower()):
        package = module_name.partition(".")[0]
        title = next((key for key in SECTIONS if package in SECTIONS[key]), DEFAULT_SECTION)
        (stub,) = format_definitions(parse_module(module_name), name)
        entries[title].append(f"### `{name}`\n\n```py\n{stub}\n```\n")
    parts = [INTRODUCTION]
    for title in [*SECTIONS, DEFAULT_SECTION]:
        parts += [f"## {title}\n", *entries[title]]
    for title, module_name in WHOLE_MODULES.items():
        stubs = "\n\n".join(format_definitions(parse_module(module_name)))
        parts.append(f"## {title}: `vqbench.{module_name}`\n\n```py\n{stubs}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    REFERENCE_PATH.write_text(build_reference(), encoding="utf-8")
