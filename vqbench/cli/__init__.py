"""The command line. It only parses and prints, and imports the library when a command runs."""

import io
import logging
import sys
from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from vqbench.cli import audio, components, corpus, experiments, inspection, report, site
from vqbench.cli.flags import Command
from vqbench.errors import InputError, VqbenchError, is_disk_full_error

EXIT_FAILURE, EXIT_BAD_INPUT = 1, 2
COMMANDS: dict[str, dict[str, Command]] = {
    "Benchmark": {
        "run": experiments.run_experiment,
        "plan": experiments.plan_experiment,
        "reproduce": experiments.reproduce_paper,
        "corpus": corpus.corpus,
    },
    "Results": {"report": report.report, "compare": report.compare, "site": site.write_site},
    "Your own audio": {
        "train": audio.train,
        "separate": audio.separate,
        "score": audio.score,
        "inspect": inspection.inspect_models,
    },
    "Plugins and external systems": {
        "list": components.list_components,
        "check": components.check_components,
        "new-plugin": components.create_plugin,
        "export": experiments.export_mixtures,
    },
    "Maintenance": {"cache": components.show_or_clear_cache},
}


class StrictCommand(TyperCommand):
    """Refuses a single-valued option that is given twice, of which click would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, occurrences = self.make_parser(ctx).parse_args(args=list(args))
        for parameter, count in Counter(occurrences).items():
            if count > 1 and not (parameter.multiple or getattr(parameter, "is_flag", False)):
                raise InputError(
                    f"{parameter.opts[0]} takes one value, but is given {count} times."
                )
        return super().parse_args(ctx, args)


class ScoreCommand(audio.MultiValueCommand, StrictCommand):
    """`vqbench score`, whose path options take several values."""


class WarningPrinter(logging.Handler):
    """Prints each distinct message of the library's logger once, to standard error."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._printed_messages: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := self.format(record)) not in self._printed_messages:
            self._printed_messages.add(message)
            print(message, file=sys.stderr)


def print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"vqbench {version('vqbench')}")
        raise typer.Exit


def accept_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Benchmark single-channel speech separation with codebooks."""


def create_app() -> typer.Typer:
    application = typer.Typer(
        callback=accept_global_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for panel, commands in COMMANDS.items():
        for name, command in commands.items():
            command_class = ScoreCommand if name == "score" else StrictCommand
            application.command(name, cls=command_class, rich_help_panel=panel)(command)
    return application


def describe_os_error(error: OSError) -> tuple[str, int]:
    """Return the message and the exit code for an error of the operating system."""
    path = error.filename2 or error.filename
    if isinstance(error, NotADirectoryError | IsADirectoryError | FileExistsError):
        return f"Cannot use {path}: {error.strerror}.", EXIT_BAD_INPUT
    if is_disk_full_error(error):
        target = f" {path}" if path else ""
        message = (
            f"Cannot write{target}: the disk is full ({error.strerror}). Free some space, or "
            "move --out or VQBENCH_CACHE."
        )
    else:
        message = f"{error}."
    return f"{message} Finished work is cached, so the same command resumes.", EXIT_FAILURE


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The locale may lack a character of a name.
    logger, handler = logging.getLogger("vqbench"), WarningPrinter()
    logger.addHandler(handler)
    try:
        create_app()(prog_name="vqbench")
    except VqbenchError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAILURE)
    except OSError as error:
        message, exit_code = describe_os_error(error)
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(exit_code)
    finally:
        logger.removeHandler(handler)
