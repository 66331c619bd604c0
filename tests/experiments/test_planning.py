import shutil
import sys

import pytest

import vqbench
from vqbench import InputError
from vqbench.experiments.manifest import build_manifest

BASELINES = {"mixture", "ideal-binary-mask", "ideal-wiener"}
SOFT_MAX = """
class SoftMax:
    needs = {"log-magnitude"}

    def __call__(self, a, b):
        return np.logaddexp(4 * a, 4 * b) / 4
"""


def count_models(plan):
    return plan.estimate_runtime().model_count


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VQBENCH_CACHE", str(tmp_path / "cache"))


def test_plugin_component_joins_grid(create_plan, write_plugin, run_small):
    file = write_plugin(SOFT_MAX, "mixing_models", **{"soft-max": "SoftMax"})
    name = "log-spectrum/lbg/soft-max/ls/best-pair/binary-mask"
    grid = create_plan(plugin=file).grid
    assert name in grid.entries
    assert "needs log-magnitude" in grid.skipped["mlt/lbg/soft-max/ls/best-pair/synthesis"]
    assert "slow" in grid.skipped[name.replace("log-spectrum", "pitch-envelope")]
    results = run_small(plugin=file, mixing="soft-max", trainer="lbg", codebook_size=32)
    assert results.leaderboard.set_index("method")["si_sdr"][name] > 0


def test_opt_in_component_joins_grid_when_named_or_needed(create_plan, small_corpus):
    def get_trainers(**flags):
        entries = create_plan(small_corpus, feature="log-spectrum", codebook_size=8, **flags)
        return {name.split("/")[1] for name in entries.grid.entries if "/" in name}

    assert get_trainers() == get_trainers(distance="ls") == {"lbg", "kmeans"}
    assert get_trainers(distance="likelihood") == {"gmm", "mfa"}
    assert get_trainers(distance="ls", trainer="all") >= {"gmm", "mfa", "residual-vq"}


def test_row_name_omits_unused_slots(create_plan):
    name = "log-spectrum/lbg/-/-/oracle-index/binary-mask"
    grid = create_plan(feature="log-spectrum", trainer="lbg", decoder="oracle-index").grid
    assert set(grid.entries) == {name, *BASELINES}
    assert set(create_plan(method=name).grid.entries) == {name, *BASELINES}


def test_component_without_compatible_combination_is_reported(run_command):
    exit_code, _, stderr = run_command("plan", "--feature", "spectrum", "--mixing", "linear,mixmax")
    assert exit_code == 0
    assert "--mixing linear fits no combination" in stderr
    assert "needs linear" in stderr
    assert "--mixing mixmax" not in stderr


def test_plugins_without_dataclass_fields_get_distinct_models(
    create_plan, small_corpus, write_plugin, empty_cache
):
    source = """
    class Hidden(SpectralFeature):
        def __init__(self, width=1):
            self._width = width

    class Long(SpectralFeature):
        window_ms = 128

    def create_feature(scale):
        @dataclass(frozen=True)
        class Scaled(SpectralFeature):
            def encode(self, audio, rate):
                return scale * super().encode(audio, rate)
        return Scaled
    """
    closures = {"a": "create_feature(1)", "b": "create_feature(2)"}
    plan = create_plan(
        small_corpus,
        plugin=write_plugin(source, "features", hidden="Hidden", long="Long", **closures),
        method="radfar-log-spectrum[feature=hidden[width=1|2]|long|a|b]",
        codebook_size=8,
    )
    assert count_models(plan) == 5 * 2
    method = plan.grid.entries["radfar-log-spectrum[feature=long]"].instance.method
    assert method.feature.window_ms == 128


def test_file_parameter_content_changes_scores(run_small, write_plugin, tmp_path):
    source = """
    @dataclass
    class Scale:
        gain_file: str = ""

        def separate(self, mixture, models):
            return [float(open(self.gain_file).read()) * mixture.audio] * 2
    """
    flags = {"plugin": write_plugin(source, scale="Scale"), "score": "snr"}
    name, means = f"scale[gain_file={tmp_path / 'gain.txt'}]", []
    for gain in ("0.5", "0.1"):
        (tmp_path / "gain.txt").write_text(gain)
        means.append(run_small(method=name, **flags).leaderboard.set_index("method")["snr"][name])
    assert means[0] > means[1] + 1


def test_plugins_import_their_own_helper_modules(create_plan, write_plugin, tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "tools.py").write_text(f"NAME = {name!r}")
        source = "import tools\nclass A:\n    name = tools.NAME"
        file = write_plugin(source, file=f"{name}/plugin.py", **{name: "A"})
        assert create_plan(plugin=file, method=name).grid.entries[name].instance.method.name == name


def test_score_cannot_use_reserved_column(create_plan, write_plugin):
    with pytest.raises(InputError, match="own column rank"):
        create_plan(plugin=write_plugin("class A: pass", "scores", rank="A"), score="rank")


def test_distance_without_kernel_uses_small_codebook_unless_named(create_plan, write_plugin):
    source = "class L1:\n    def __call__(self, x, m): return abs(x - m).sum(-1)"
    plugin = write_plugin(source, "distances", l1="L1")
    flags = {"plugin": plugin, "feature": "mlt", "codebook_size": 256}
    name = "mlt/lbg/linear/l1/best-pair/synthesis"
    assert f"{name}[codebook_size=64]" in create_plan(**flags).grid.entries
    entry = create_plan(**flags, distance="l1").grid.entries[name]
    assert entry.instance.method.codebook_size == 256


def test_sweep_points_are_named_and_share_models(create_plan, small_corpus, empty_cache):
    plan = create_plan(
        small_corpus,
        feature="spectrum[exponent=0.5|1]",
        trainer="lbg",
        distance="ls",
        reconstruction="binary-mask,synthesis",
        codebook_size=[8, 16],
    )
    entry = plan.grid.entries[
        "spectrum[exponent=1]/lbg/mixmax/ls/best-pair/synthesis[codebook_size=16]"
    ]
    assert entry.family == "spectrum/lbg/mixmax/ls/best-pair/synthesis"
    assert entry.swept == {"exponent": "1", "codebook_size": "16"}
    assert len(plan.grid.entries) == 2 * 2 * 2 * 2 + len(BASELINES)
    assert count_models(plan) == 2 * 2 * 2


def test_grid_row_can_be_selected_by_name(create_plan):
    slots = {"trainer": "lbg", "mixing": "mixmax", "distance": "ls"}
    plan = create_plan(
        feature="spectrum[exponent=0.5|1]", gain="equal", codebook_size=[4, 8], **slots
    )
    assert create_plan(method=list(plan.grid.entries)).method_digests == plan.method_digests
    sweep = "spectrum[exponent=0.5|1]/lbg/mixmax/ls[codebook_size=4|8,gain=equal]"
    assert create_plan(method=sweep).method_digests == plan.method_digests


def test_manifest_stores_registered_names_and_parameters(create_plan):
    manifest = build_manifest(create_plan(method="max-vq[window_ms=64]", score="si-sdr"), [])
    settings = manifest["methods"]["max-vq[window_ms=64]"]["settings"]
    expected = {"trainer": "lbg", "mixing": "mixmax", "feature.window_ms": 64, "codebook_size": 64}
    assert expected.items() <= settings.items()
    assert manifest["scores"]["si_sdr"]["settings"] == {"zero_mean": False}


def test_missing_pesq_is_left_out_with_note(create_plan, monkeypatch):
    monkeypatch.setitem(sys.modules, "pesq", None)
    assert "pesq" not in create_plan(method="mixture").experiment.score
    assert "pip install pesq" in str(vqbench.plan(method="mixture"))
    with pytest.raises(InputError, match="pip install pesq"):
        create_plan(score="pesq")


def test_plan_reports_methods_reasons_and_time(empty_cache):
    summary = vqbench.plan(mixtures=2)
    assert "factorial-hmm" in summary.methods
    assert "needs magnitude" in summary.skipped["mlt/lbg/mixmax/ls/best-pair/synthesis"]
    assert (summary.mixture_count, summary.estimated_seconds > 0) == (2, True)
    assert "Estimated time" in str(summary)


def test_pairs_accept_speaker_names_with_separators(create_plan, small_corpus, tmp_path):
    for speaker, name in {"alice": "Doe, J", "bob": "room:1"}.items():
        shutil.copytree(small_corpus / speaker, tmp_path / "speech" / name)
    plan = create_plan(tmp_path / "speech", pairs="room:1:Doe, J", method="mixture")
    assert plan.design.pairs == [("room:1", "Doe, J")]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("--method radfar-log-spectrm", "Did you mean 'radfar-log-spectrum'"),
        ("no/such/directory", "does not exist"),
        ("one-speaker", "one speaker"),
        ("--method max-vq --codebook-size 16000", "Too little audio"),
        ("--codebook-size 100000", "from 1 to 16384"),
        ("--feature mlt --mixing mixmax", "mixmax needs magnitude"),
        ("--method mlt/lbg/mixmax/ls", "mixmax needs magnitude"),
        ("--noise a.wav --noise b.wav", "noises in one directory"),
        ("--pairs a:", "A:B"),
        ("--ssr loud", "must be a number"),
        ("--scenario unknown", "Unknown scenario"),
        ("--plugin absent.py", "does not exist"),
        ("absent.toml", "Cannot read"),
        ("--method max-vq[hop_ms=500] --codebook-size 4", "hop"),
        ("--method max-vq[trainer=kmeans[rounds=-1]]", "rounds must be"),
        ("--method max-vq --snr 5", "--snr has no effect without --noise"),
        ("--method max-vq --noise-codebook-size 8", "has no effect without --noise"),
        ("--method max-vq --train-corpus demo", "background speakers"),
        ("--method max-vq --length-mode max", "length"),
        ("--method max-vq --tune", "--tune has no effect without a sweep"),
        ("--method mixture --gain equal", "--gain has no effect"),
        ("--method mixture --codebook-size 4,8", "--codebook-size has no effect"),
        ("--pdb --jobs 2", "--jobs has no effect with --pdb"),
        ("--pdb --timeout 5", "--timeout has no effect with --pdb"),
    ],
)
def test_invalid_request_gives_one_message_and_exit_code_2(
    run_command, tmp_path, demo_speech, arguments, expected_message
):
    utterance = next(iter(demo_speech.values()))[0]
    vqbench.write_audio(tmp_path / "one-speaker" / "a" / "1.wav", utterance, 8000)
    exit_code, _, stderr = run_command("run", *arguments.split())
    assert (exit_code, stderr.count("\n")) == (2, 1)
    assert expected_message in stderr
    assert not (tmp_path / "leaderboard").exists()


@pytest.mark.parametrize(
    ("name", "expected_kernel"),
    [
        ("pitch-envelope/lbg/power-sum/ls/best-pair/binary-mask", "tree"),
        ("log-spectrum/gmm/mixmax/likelihood/best-pair/binary-mask", "tree"),
        ("log-spectrum/gmm/power-sum/likelihood/best-pair/binary-mask", "factored"),
        ("sinusoidal-fisher", "tree"),
        ("factorial-hmm", "pruned"),
    ],
)
def test_plan_knows_the_kernel_of_each_row(create_plan, name, expected_kernel):
    assert create_plan(method=name).grid.entries[name].instance.method.kernel == expected_kernel
