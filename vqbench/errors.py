"""The exceptions that vqbench raises, and helpers that format their messages."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

MAX_LISTED_CHOICES = 60


class VqbenchError(Exception):
    """The base class of errors whose message is written for the user."""


class InputError(VqbenchError, ValueError):
    """A flag, an argument or an input file is invalid. The command line exits with code 2."""


class PluginError(VqbenchError):
    """A component raised an exception or violated its contract."""


class Unscorable(VqbenchError):
    """A score is undefined for these signals. The message is recorded as the cause."""


def make_unknown_name_error(kind: str, name: str, valid_names: Iterable[str]) -> InputError:
    """Return the error for an unknown `name`, with the closest match and the valid names."""
    choices = sorted(valid_names)
    matches = get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean '{matches[0]}'?" if matches else ""
    listing = ", ".join(choices[:MAX_LISTED_CHOICES]) or "none"
    if len(choices) > MAX_LISTED_CHOICES:
        listing += f" and {len(choices) - MAX_LISTED_CHOICES} more"
    return InputError(f"Unknown {kind} '{name}'.{hint} Choices: {listing}.")


def describe_error(error: BaseException) -> str:
    """Return the message of `error` on one line, after its type unless it is a VqbenchError."""
    message = " ".join(str(error).split())
    return message if isinstance(error, VqbenchError) else f"{type(error).__name__}: {message}"


def is_disk_full_error(error: BaseException) -> bool:
    """Return whether `error` reports a full disk or an exceeded quota."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def wrap_plugin_errors(component: str) -> Iterator[None]:
    """Convert an exception to a PluginError that names `component`.

    InputError and a full disk are not the component's fault, and propagate unchanged.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or is_disk_full_error(error):
            raise
        raise PluginError(f"{component} failed: {describe_error(error)}") from error
