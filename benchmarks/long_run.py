"""`factorial-hmm` with SI-SDR and BSS Eval on two cores, scaled to 4.2 hours of mixtures.

A run's time is a set-up plus a constant for each mixture, so two sizes give any other. Memory is
measured at the larger size, and is not scaled.
"""

from harness import USAGE_COLUMNS, print_header, print_row

TARGET_MIXTURE_COUNT = 4.2 * 3600 / 4  # of 4 s


def main(context):
    print_header("Version", "Mixtures", *USAGE_COLUMNS, "4.2 hours (min; target: 20)")
    counts_per_pair = (2, 22) if context.quick else (5, 50)
    small_count, large_count = (len(context.command_pairs) * count for count in counts_per_pair)
    for index, (label, executable) in enumerate(context.executables.items()):
        small, large = (
            context.run_command(
                *("run", context.corpus, "--method", "factorial-hmm", "--score", "si-sdr,bss-eval"),
                *("--pairs", context.pairs_option, "--mixtures", count, "--jobs", 2),
                *("--out", f"long-{index}-{count}"),
                cache_name=f"long-cache-{index}-{count}",
                executable=executable,
            )
            for count in counts_per_pair
        )
        slope = (large.wall_seconds - small.wall_seconds) / (large_count - small_count)
        minutes = (large.wall_seconds + slope * (TARGET_MIXTURE_COUNT - large_count)) / 60
        print_row(label, large_count, *large, minutes)
