"""Create a plugin package from the files in `template/`."""

import re
import shlex
from pathlib import Path
from string import Template

from vqbench.components.kinds import resolve_kind
from vqbench.components.registry import Registry
from vqbench.errors import InputError
from vqbench.files import write_text

TEMPLATE_DIRECTORY = Path(__file__).with_name("template")
# Templates in TEMPLATE_DIRECTORY serve every kind, and those in a kind's subdirectory that kind.
OUTPUT_PATHS = {
    "pyproject.toml.txt": "pyproject.toml",
    "README.md.txt": "README.md",
    "plugin.py.txt": "src/$module/__init__.py",
    "experiment.toml.txt": "src/$module/experiment.toml",
    "test_plugin.py.txt": "tests/test_$module.py",
}
EXAMPLE_COMMANDS = {
    "corpus": "vqbench corpus $name:DIRECTORY",
    "reproduction": "vqbench reproduce $name",
    "score": "vqbench run --score si-sdr,$name",
}
DEFAULT_EXAMPLE_COMMAND = "vqbench run --$kind $name"
RESERVED_NAMES = ("plugins", "datasets")  # vqbench_plugins and vqbench_datasets are built in


def create_plugin_package(directory: Path, kind: str = "mixing") -> str:
    """Write an installable package with one working component and its tests.

    Args:
        directory: A new or empty directory. Its name becomes the component's name.
        kind: The kind of component, such as "feature" or "score".

    Returns:
        The commands that install, test and run the component.

    Raises:
        InputError: If `kind` is unknown, `directory` is not empty, or its name cannot be used.
    """
    kind = resolve_kind(kind)
    words = re.findall(r"[a-z0-9]+", directory.resolve().name.lower())
    name = "-".join(words[1:] if words[:1] == ["vqbench"] else words)
    if not name or name in RESERVED_NAMES:
        raise InputError(
            f"The directory name '{directory}' gives no usable plugin name. Use ASCII letters, "
            f"digits and hyphens, such as soft-max, and not {' or '.join(RESERVED_NAMES)}."
        )
    if directory.exists() and (directory.is_file() or any(directory.iterdir())):
        raise InputError(f"{directory} is not an empty directory. Give a new directory.")
    if name in Registry().entries[kind]:
        raise InputError(f"The {kind} name '{name}' is already registered. Use another directory.")

    values = {"name": name, "kind": kind, "module": f"vqbench_{name.replace('-', '_')}"}
    command = EXAMPLE_COMMANDS.get(kind, DEFAULT_EXAMPLE_COMMAND)
    values["command"] = Template(command).substitute(values)
    for path in (*TEMPLATE_DIRECTORY.glob("*.txt"), *(TEMPLATE_DIRECTORY / kind).glob("*.txt")):
        output_path = directory / Template(OUTPUT_PATHS[path.name]).substitute(values)
        write_text(output_path, Template(path.read_text(encoding="utf-8")).substitute(values))
    module_path = directory / Template(OUTPUT_PATHS["plugin.py.txt"]).substitute(values)
    quoted_directory = shlex.quote(str(directory.absolute()))
    return (
        f"Wrote the {kind} component '{name}' in {module_path}.\n"
        "In the environment that has vqbench:\n"
        f"  pip install pytest -e {quoted_directory}\n"
        f"  pytest {quoted_directory}\n"
        f"  {values['command']}"
    )
