"""The speech that the benchmarks use, their measurements and their tables."""

import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import vqbench
from vqbench.codebooks.combination import build_method
from vqbench.components.registry import Registry
from vqbench.components.spec import parse_spec

REGISTRY = Registry()
RATE = 8000
HELD_OUT_SECONDS = 110
# Runs a command as its only child, so that this process's memory is not in the measurement.
MONITOR_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


class Measurement(NamedTuple):
    """One call in this process."""

    result: Any
    cpu_seconds: float
    peak_megabytes: float


class CommandUsage(NamedTuple):
    """One command. CPU time includes the workers that it waited for."""

    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float  # of its largest process


USAGE_COLUMNS = ("Wall (s)", "CPU (s)", "MB")


def create_method(spec_text):
    """Build a method from `NAME[key=value]`."""
    return build_method(REGISTRY, parse_spec(spec_text)).method


@cache
def load_utterances(directory, rate=RATE):
    """Return a speaker's utterances at an RMS of 1."""
    signals = [vqbench.read_audio(path, rate)[0] for path in vqbench.audio_files(directory)]
    return vqbench.Training.from_utterances(signals, rate).utterances


@dataclass(frozen=True)
class Context:
    """The options of `run.py`, and a temporary directory."""

    corpus: Path
    temporary_directory: Path
    quick: bool
    other_executable: Path | None

    @property
    def speaker_directories(self):
        return sorted(path for path in self.corpus.iterdir() if path.is_dir())

    @property
    def speaker_pairs(self):
        """Four pairs of directories, or two in quick mode."""
        directories = self.speaker_directories[-4 if self.quick else -8 :]
        return list(zip(directories[::2], directories[1::2], strict=True))

    @property
    def command_pairs(self):
        """The pairs on which `vqbench run` is measured: only one in quick mode."""
        return self.speaker_pairs[: 1 if self.quick else None]

    @property
    def pairs_option(self):
        """`command_pairs`, as the value of --pairs."""
        return ",".join(f"{first.name}:{second.name}" for first, second in self.command_pairs)

    @property
    def executables(self):
        """The command line of each vqbench to measure, by label."""
        executables = {"this version": [sys.executable, "-m", "vqbench"]}
        if self.other_executable:
            executables["--compare"] = [self.other_executable]
        return executables

    def split_pair(self, pair_index=0, rate=RATE):
        """Return two speakers' training audio, and their held-out speech (2, samples).

        Quick mode keeps every second training utterance.
        """
        trainings, sources, sample_count = [], [], HELD_OUT_SECONDS * rate
        for directory in self.speaker_pairs[pair_index]:
            utterances = load_utterances(directory, rate)
            test_count = 1 + np.searchsorted(np.cumsum(list(map(len, utterances))), sample_count)
            trainings.append(
                vqbench.Training(utterances[test_count :: 2 if self.quick else 1], rate)
            )
            sources.append(np.concatenate(utterances[:test_count])[:sample_count])
        return trainings, np.stack(sources)

    def run_command(self, *arguments, cache_name="cache", executable=None):
        """Run this vqbench, or the command line `executable`, in the temporary directory."""
        command = [*(executable or self.executables["this version"]), *arguments]
        start = time.perf_counter()
        output = subprocess.check_output(
            [sys.executable, "-IS", "-c", MONITOR_SCRIPT, *map(str, command)],
            env=os.environ | {"VQBENCH_CACHE": str(self.temporary_directory / cache_name)},
            cwd=self.temporary_directory,
        )
        return CommandUsage(time.perf_counter() - start, *map(float, output.split()))


def measure_call(function, *arguments):
    """Call a function. The peak memory is the whole process's during the call."""
    Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM
    start = time.process_time()
    result = function(*arguments)
    cpu_seconds = time.process_time() - start
    peak_kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return Measurement(result, cpu_seconds, int(peak_kilobytes) / 1024)


def format_range(values, unit="x"):
    """Format the minimum and the maximum of some ratios."""
    return f"{min(values):.1f}{unit} to {max(values):.1f}{unit}"


def print_header(*names):
    """Start a Markdown table."""
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells):
    """Print a row of a Markdown table, with floats to three significant digits."""

    def format_cell(cell):
        if not isinstance(cell, float):
            return str(cell)
        return f"{cell:.3g}" if abs(cell) < 100 else f"{cell:.0f}"

    print("|", " | ".join(map(format_cell, cells)), "|")
