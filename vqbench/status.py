"""The outcome of one score of one source."""

from enum import StrEnum


class Status(StrEnum):
    """`scores.csv` stores it as `ok`, or as `<status>: <cause>`."""

    OK = "ok"
    MISSING = "missing"
    """The score has no value for these signals."""
    FAILED = "failed"
    """The method or the score raised, crashed, timed out or broke its contract."""
