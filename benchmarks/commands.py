"""Every command, from a new process. Quick mode gives them less to do, except `plan`."""

from harness import RATE, USAGE_COLUMNS, print_header, print_row

import vqbench


def main(context):
    first_speaker, second_speaker = context.speaker_pairs[0]
    sources = context.split_pair()[1][:, : 10 * RATE] / 20
    for name, audio in {"a": sources[0], "b": sources[1], "mix": sources.sum(axis=0)}.items():
        vqbench.write_audio(context.temporary_directory / f"{name}.wav", audio, RATE)
    estimate_options = ["--estimate", "separated/s1/mix.wav", "separated/s2/mix.wav"]
    run_arguments, train_options, checked_names = ["run", "--out", "demo-run"], [], []
    if context.quick:
        run_arguments += ["--method", "max-vq,wiener", "--mixtures", 1]
        train_options, checked_names = ["--method", "radfar-log-spectrum"], ["mixmax"]
    commands = {
        "--help": ["--help"],
        "list": ["list"],
        "plan": ["plan"],
        "run, empty cache": run_arguments,
        "run, again": run_arguments,
        "report": ["report", "demo-run"],
        "compare": ["compare", "demo-run", "max-vq", "wiener"],
        "corpus": ["corpus", context.corpus],
        "export": ["export", context.corpus, "--out", "export"],
        "train, 7 min": ["train", first_speaker, "--out", "a.npz", *train_options],
        "train, another speaker": ["train", second_speaker, "--out", "b.npz", *train_options],
        "separate, 10 s": ["separate", "mix.wav", "--model", "a.npz,b.npz", "--out", "separated"],
        "score, 10 s": ["score", "--reference", "a.wav", "b.wav", *estimate_options],
        "inspect": ["inspect", "a.npz", "--out", "inspection"],
        "check": ["check", *checked_names],
        "new-plugin": ["new-plugin", "idea"],
        "cache": ["cache"],
    }
    print_header("vqbench ...", *USAGE_COLUMNS)
    for label, arguments in commands.items():
        print_row(label, *context.run_command(*arguments))
