"""`radfar-log-spectrum` and the baselines on 40 mixtures (quick: 2), from an empty cache."""

import sys
from pathlib import Path

from harness import USAGE_COLUMNS, print_header, print_row


def main(context):
    print_header("Whole run", *USAGE_COLUMNS)
    mixture_count = 2 if context.quick else 10
    for index, (label, executable) in enumerate(context.executables.items()):
        for job_count in (1,) if context.quick else (1, 2):
            usage = context.run_command(
                *("run", context.corpus, "--method", "radfar-log-spectrum", "--jobs", job_count),
                *("--pairs", context.pairs_option, "--mixtures", mixture_count),
                *("--out", f"whole-{index}-{job_count}"),
                cache_name=f"whole-cache-{index}-{job_count}",
                executable=executable,
            )
            print_row(f"{label}, --jobs {job_count}", *usage)
    if context.quick:  # the plain script trains for about a minute
        return
    script = [sys.executable, Path(__file__).with_name("plain_script.py").absolute()]
    arguments = context.corpus, context.pairs_option, mixture_count
    print_row("plain script", *context.run_command(*arguments, executable=script))
