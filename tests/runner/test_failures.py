"""After any failure the other work finishes, and the scores equal those of an undisturbed run."""

import errno
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

import vqbench
from vqbench.errors import VqbenchError
from vqbench.runner import executors
from vqbench.runner.cache import Cache
from vqbench.runner.worker_process import TaskFailed, WorkerProcess
from vqbench.status import Status

FAULTY_METHOD = """
@dataclass(frozen=True)
class Faulty:
    fault: str = "none"

    def fit(self, training):
        if self.fault == "training":
            raise InputError("no model")
        return {"file": np.ones(1)}

    def separate(self, mixture, models):
        print("output on stdout")
        estimates = np.stack([mixture.audio] * 2) * models[0]["file"]
        if self.fault == "raise": raise RuntimeError("boom")
        if self.fault == "exit": raise SystemExit(3)
        if self.fault == "crash": os.kill(os.getpid(), 11)
        if self.fault == "breakpoint": breakpoint()
        if self.fault == "nan": return estimates * np.nan
        if self.fault == "short": return estimates[:, 1:]
        if self.fault == "mutate": mixture.audio[:] = models[0]["file"][:] = 0
        return estimates
"""
# It logs each call, so that a test can count the calls and can time an interruption.
LOGGING_METHOD = """
import helper

def log_call(name):
    with open(os.environ["CALL_LOG"], "a") as file:
        print(name, os.getpid(), file=file)
    time.sleep(float(os.environ.get("PAUSE_SECONDS", 0)))

class Logged:
    def fit(self, training):
        log_call("fit")
        return {"taps": np.random.normal(size=5) + helper.BIAS}

    def separate(self, mixture, models):
        log_call("separate")
        return [np.convolve(mixture.audio, model["taps"], "same") for model in models]
"""
MIXTURE_COUNT = 6
CALL_COUNT = 2 + MIXTURE_COUNT
FLAGS = {"method": "logged", "pairs": "cori:john", "mixtures": MIXTURE_COUNT, "score": "si-sdr"}
ARGUMENTS = [*(f"--{name}={value}" for name, value in FLAGS.items()), "--train-minutes=0.1"]


@pytest.fixture
def logged_plugin(write_plugin, tmp_path, monkeypatch):
    monkeypatch.setenv("CALL_LOG", str(tmp_path / "calls"))
    monkeypatch.setenv("VQBENCH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "calls").touch()
    (tmp_path / "helper.py").write_text("BIAS = 1\n")
    return write_plugin(LOGGING_METHOD, logged="Logged")


@pytest.fixture
def read_calls(tmp_path):
    return lambda: [line.split() for line in (tmp_path / "calls").read_text().splitlines()]


@pytest.fixture
def execute_logged(execute, logged_plugin):
    return lambda **flags: execute(plugin=logged_plugin, **FLAGS | flags)[0]


_expected_scores = []


@pytest.fixture
def expected_scores(execute_logged, tmp_path, monkeypatch):
    """The scores of an undisturbed run, computed once."""
    if not _expected_scores:
        with monkeypatch.context() as patch:
            patch.setenv("VQBENCH_CACHE", str(tmp_path / "reference-cache"))
            patch.setenv("CALL_LOG", os.devnull)
            _expected_scores.append(execute_logged())
    return _expected_scores[0]


@pytest.fixture
def assert_stored_scores(expected_scores, tmp_path):
    def assert_stored_scores():
        index = ["method", "mixture", "source", "score"]
        stored_scores = vqbench.Results.read(tmp_path / "out").scores
        actual, expected = (s.set_index(index)["value"] for s in (stored_scores, expected_scores))
        pd.testing.assert_series_equal(
            actual.sort_index(), expected.sort_index(), atol=1e-4, check_index_type=False
        )

    return assert_stored_scores


@pytest.fixture
def start_process(logged_plugin, tmp_path):
    with ExitStack() as stack:

        def start_process(*arguments, module="vqbench"):
            if module == "vqbench":
                arguments = ["run", "--plugin", logged_plugin, *ARGUMENTS, *arguments]
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *map(str, arguments)],
                cwd=tmp_path,
                env=os.environ | {"PAUSE_SECONDS": "0.3"},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE if module == "vqbench" else subprocess.DEVNULL,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start_process


@pytest.fixture
def start_cluster(start_process):
    """Start a Dask cluster on loopback. Returns its address, its scheduler and its workers."""
    pytest.importorskip("distributed")

    def start_cluster(worker_count):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        address = f"tcp://127.0.0.1:{port}"
        flags = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        scheduler = start_process("scheduler", *flags, "--port", port, module="dask")
        workers = [
            start_process("worker", address, *flags, "--nthreads", 1, "--no-nanny", module="dask")
            for _ in range(worker_count)
        ]
        return address, scheduler, workers

    return start_cluster


def wait_until(predicate):
    deadline = time.monotonic() + 120
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        os.kill(int(pid), 0)
        return not subprocess.getoutput(f"ps -o stat= -p {pid}").strip().startswith("Z")
    except ProcessLookupError:
        return False


def test_faulty_method_fails_only_its_own_rows(run_command, write_plugin, tmp_path):
    causes = {
        "training": "in training, no model",
        "raise": "RuntimeError: boom",
        "exit": "SystemExit",
        "crash": "crashed its process (Segmentation fault",
        "breakpoint": "--pdb",
        "nan": "NaN",
        "short": "wrong length",
    }
    exit_code, _, _ = run_command(
        *("run", "--plugin", write_plugin(FAULTY_METHOD, faulty="Faulty")),
        *("--method", f"faulty[fault={'|'.join([*causes, 'mutate', 'none'])}]"),
        *("--mixtures=1", "--score=snr", "--jobs=1", "--out=out", "--train-minutes=0.1"),
    )
    assert exit_code == 1
    stored_scores = pd.read_csv(tmp_path / "out" / "scores.csv")
    statuses = stored_scores.groupby("method")["status"].max()
    leaderboard = vqbench.Results.read(tmp_path / "out").leaderboard.set_index("method")
    for fault, cause in causes.items():
        assert cause in statuses.pop(f"faulty[fault={fault}]")
        assert pd.isna(leaderboard["rank"][f"faulty[fault={fault}]"])
    assert set(statuses) == {"ok"}
    snr = leaderboard["snr"]
    assert snr["faulty[fault=none]"] == snr["mixture"] == pytest.approx(0, abs=1e-4)


def test_worker_process_is_replaced_after_a_timeout():
    process = WorkerProcess()
    try:
        first_pid = process.call(60, os.getpid)
        with pytest.raises(TaskFailed, match=r"timed out after 0\.1 s"):
            process.call(0.1, time.sleep, 600)
        assert process.call(60, os.getpid) != first_pid
        assert process.call(60, os.read, 0, 1) == b""  # Descriptor 0 is not the request pipe.
    finally:
        process.close()


def test_crashing_score_fails_only_its_own_column(execute, write_plugin):
    source = "class Fatal:\n    def __call__(self, _, index, __): return index or os.abort()"
    plugin = write_plugin(source, "scores", fatal="Fatal")
    scores, _ = execute(plugin=plugin, method="mixture", score="fatal,snr")
    scores = scores.query("method == 'mixture'")
    assert scores.query("score == 'fatal'")["cause"].str.contains("crashed").tolist() == [
        True,
        False,
    ]
    assert set(scores.query("score == 'snr'")["status"]) == {Status.OK}


def test_edit_recomputes_only_the_affected_method(execute_logged, read_calls, tmp_path):
    def list_estimates():
        return set((tmp_path / "cache" / "estimates").rglob("*.npz"))

    original_scores = execute_logged()
    original_estimates = list_estimates()
    execute_logged()
    assert len(read_calls()) == CALL_COUNT
    (tmp_path / "helper.py").write_text("BIAS = 2\n")
    has_changed = original_scores["value"] != execute_logged()["value"]
    assert len(read_calls()) == 2 * CALL_COUNT
    assert len(list_estimates() - original_estimates) == MIXTURE_COUNT
    assert set(original_scores["method"][has_changed]) == {"logged"}


def test_damaged_entries_are_computed_again(execute_logged, tmp_path):
    expected = execute_logged()
    files = sorted(path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    for index, file in enumerate(files):
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes([b"", content[:40], content][index % 3])
    pd.testing.assert_frame_equal(execute_logged(), expected)


def test_cache_stays_within_its_limit_and_keeps_user_files(
    execute_logged, expected_scores, run_command, monkeypatch, tmp_path
):
    monkeypatch.setenv("VQBENCH_CACHE_GB", "0.001")
    user_file = tmp_path / "cache" / "models" / "mine.npz"
    user_file.parent.mkdir(parents=True)
    user_file.write_text("not a cache entry")
    pd.testing.assert_frame_equal(execute_logged(jobs=2), expected_scores)
    entries = Cache.open_default().list_entries("estimates")
    assert 0 < sum(entry.size_bytes for entry in entries) <= 1e6
    run_command("cache", "--clear")
    assert [path for path in (tmp_path / "cache").rglob("*") if path.is_file()] == [user_file]


def test_full_disk_stops_with_a_message_and_the_run_resumes(
    run_command, logged_plugin, assert_stored_scores, monkeypatch
):
    save_archive, remaining_writes = np.savez, iter(range(5))

    def save_until_full(path, **arrays):
        if "estimates" in path.parts and next(remaining_writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        save_archive(path, **arrays)

    arguments = ["run", "--plugin", logged_plugin, *ARGUMENTS, "--out=out", "--jobs=1"]
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", save_until_full)
        exit_code, _, stderr = run_command(*arguments)
    assert exit_code == 1
    assert "No space left" in stderr and "VQBENCH_CACHE" in stderr
    assert run_command(*arguments)[0] == 0
    assert_stored_scores()


def test_run_resumes_after_each_signal(start_process, read_calls, assert_stored_scores, tmp_path):
    interruptions = [
        (signal.SIGKILL, lambda: len(read_calls()) >= 2),
        (signal.SIGINT, lambda: len(read_calls()) >= 6),
        (signal.SIGKILL, (tmp_path / "out" / "scores.csv").exists),
    ]
    for signal_number, predicate in interruptions:
        process = start_process("--out=out", "--jobs=1")
        wait_until(predicate)
        process.send_signal(signal_number)
        assert "Traceback" not in process.communicate()[1]
        wait_until(lambda: not is_running(read_calls()[-1][1]))
    assert start_process("--out=out").wait() == 0
    assert len(read_calls()) <= CALL_COUNT + 2
    assert_stored_scores()


def test_two_runs_share_a_cache_and_an_output_directory(start_process, assert_stored_scores):
    processes = [start_process("--out=out", "--jobs=1") for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert_stored_scores()


def test_dask_run_survives_a_lost_worker_and_an_edited_plugin(
    start_cluster, execute_logged, read_calls, expected_scores, tmp_path, monkeypatch
):
    import psutil

    address, scheduler, workers = start_cluster(2)

    def kill_busy_worker():
        wait_until(lambda: len(read_calls()) >= 4)
        (tmp_path / "helper.py").write_text("BIAS = 2\n")
        worker_pid = psutil.Process(int(read_calls()[-1][1])).ppid()
        next(worker for worker in workers if worker.pid == worker_pid).kill()

    threading.Thread(target=kill_busy_worker).start()
    pd.testing.assert_frame_equal(execute_logged(scheduler=address, jobs=None), expected_scores)
    assert [worker.poll() for worker in workers].count(None) == 1

    def kill_scheduler():
        call_count = len(read_calls())
        wait_until(lambda: len(read_calls()) > call_count)
        scheduler.kill()

    threading.Thread(target=kill_scheduler).start()
    with pytest.raises(VqbenchError, match="Lost the Dask cluster"):
        execute_logged(scheduler=address, jobs=None)


def test_dask_cluster_without_workers_ends_with_a_message(
    start_cluster, execute_logged, monkeypatch
):
    monkeypatch.setattr(executors, "POLL_SECONDS", 0.1)
    with pytest.raises(VqbenchError, match="has no workers"):
        execute_logged(scheduler=start_cluster(0)[0], timeout=0.5, jobs=None)


def test_worker_replies_when_its_output_pipe_is_closed():
    script = (
        "from vqbench.runner.worker_process import WorkerProcess\n"
        "print(WorkerProcess().call(30, eval, 'print(end=\"text\") or 7'))"
    )
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    output = subprocess.check_output(
        [sys.executable, "-c", script], stderr=write_descriptor, env=environment, text=True
    )
    os.close(write_descriptor)
    assert output.strip() == "7"
