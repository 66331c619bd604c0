"""Time vqbench and its peers on one BLAS thread, and print Markdown tables.

    python benchmarks/run.py CORPUS [GROUP ...] [--quick] [--compare EXECUTABLE]

CORPUS is a directory of at least eight speakers, with about seven minutes of each. Times are CPU
times unless a column says "Wall". It needs Linux, whose /proc gives the peak memory.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODULE_GROUPS = (
    *("search", "methods", "grid", "long_run", "two_stage", "training", "scoring"),
    *("components", "commands", "whole_run", "scale"),
)
SCRIPT_GROUPS = ("reports",)  # these run alone too, and have no quick mode
GROUPS = MODULE_GROUPS + SCRIPT_GROUPS
COMPARING_GROUPS = ("grid", "long_run", "whole_run")
BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # they would slow the peers


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="fewer speakers, mixtures and frames, and less training",
    )
    parser.add_argument(
        "--compare",
        type=Path,
        metavar="EXECUTABLE",
        help=f"another installed vqbench, for the groups {', '.join(COMPARING_GROUPS)}",
    )
    options = parser.parse_args()
    options.groups = options.groups or GROUPS
    if unknown_groups := set(options.groups) - set(GROUPS):
        parser.error(f"unknown group: {', '.join(unknown_groups)}")
    if options.compare and not set(options.groups) & set(COMPARING_GROUPS):
        parser.error(f"--compare applies only to the groups {', '.join(COMPARING_GROUPS)}")
    return options


def main():
    options = parse_options()
    for name in BLAS_OVERRIDES:
        os.environ.pop(name, None)
    os.environ |= {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    sys.stdout.reconfigure(line_buffering=True)

    from harness import Context  # NumPy reads the thread counts when it is imported

    from vqbench.runner.task_monitor import describe_hardware

    print(describe_hardware())
    with tempfile.TemporaryDirectory() as directory:
        other_executable = options.compare and options.compare.absolute()
        context = Context(
            options.corpus.absolute(), Path(directory), options.quick, other_executable
        )
        for group in options.groups:
            print(f"\n## {group}")
            start = time.perf_counter()
            if group in SCRIPT_GROUPS:
                script = Path(__file__).with_name(f"{group}.py")
                subprocess.run([sys.executable, script], check=True)
            else:
                importlib.import_module(group).main(context)
            print(f"\nThe group took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
