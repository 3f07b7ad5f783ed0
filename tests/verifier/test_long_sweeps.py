"""Sweeps that run on a cluster, are interrupted, or resume from a checkpoint."""

import json
import os
import signal
import subprocess
import sys

import pytest
from distributed import LocalCluster

import isa_sim
from isa_sim.verifier import sweep, workers

SQUARE_PROGRAM = "//@ target sm_90\n//@ in x: f32 = a\n//@ out y: f32 = d\nmul.rz.f32 d, a, a;\n"
VALID_CLAIM = "not y < 0"
HIGH_INPUT, LOW_INPUT = 0x0F12_3456, 0x0000_0007


def assemble_program(*failing_inputs):
    """Return a program with 2^28 inputs whose claim is false exactly for `failing_inputs`."""
    text = SQUARE_PROGRAM.replace("x: f32 = a", "x: b28\n//@ set a = x")
    return isa_sim.assemble(
        text, expect=" and ".join([VALID_CLAIM, *(f"x != {encoding}" for encoding in failing_inputs)])
    )


@pytest.fixture
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
    ) as local_cluster:
        yield local_cluster


@pytest.mark.parametrize("failing_inputs", [(), (HIGH_INPUT, HIGH_INPUT + 99)])
@pytest.mark.thorough
def test_killed_worker_does_not_change_verdict(cluster, failing_inputs):
    killed_pids = []

    def kill_first_worker(completed_count, input_count):
        if completed_count > input_count // 4 and not killed_pids:
            killed_pids.append(cluster.workers[0].pid)
            os.kill(killed_pids[0], signal.SIGKILL)

    report = assemble_program(*failing_inputs).verify(
        method="sweep", scheduler=cluster.scheduler_address, progress=kill_first_worker
    )
    assert killed_pids and report.verdict == ("refuted" if failing_inputs else "proved")
    assert not failing_inputs or int(report.counterexample.inputs["x"], 16) == HIGH_INPUT


@pytest.mark.thorough
def test_cluster_verifies_multiple_programs_in_order(cluster, run_isa_sim):
    names = ["aphrodite/u4b8_to_f16", "missing", "ipu/encode4"]
    result = run_isa_sim("verify", *names, "--json", "--scheduler", cluster.scheduler_address)
    assert [json.loads(line)["verdict"] for line in result.stdout.splitlines()] == [
        "proved",
        "error",
        "proved",
    ]


def test_cluster_without_workers_raises_error(monkeypatch):
    monkeypatch.setattr("isa_sim.verifier.cluster._WORKER_TIMEOUT_SECONDS", 0.3)
    with (
        LocalCluster(n_workers=0, dashboard_address=None, host="127.0.0.1") as empty_cluster,
        pytest.raises(isa_sim.Error, match="has no workers"),
    ):
        assemble_program().verify(method="sweep", scheduler=empty_cluster.scheduler_address)


def test_loss_of_all_workers_raises_error(cluster, monkeypatch):
    monkeypatch.setattr("isa_sim.verifier.cluster._WORKER_TIMEOUT_SECONDS", 0.3)

    def stop_workers(completed_count, input_count):
        if completed_count and cluster.workers:
            cluster.scale(0)
            cluster.sync(cluster._correct_state)

    with pytest.raises(isa_sim.Error, match="has no workers"):
        assemble_program().verify(method="sweep", scheduler=cluster.scheduler_address, progress=stop_workers)


def test_cluster_shutdown_raises_error(cluster):
    def close_cluster(completed_count, input_count):
        if completed_count:
            cluster.close()

    with pytest.raises(isa_sim.Error, match="cluster failed"):
        assemble_program().verify(method="sweep", scheduler=cluster.scheduler_address, progress=close_cluster)


def interrupt_sweep(program):
    def raise_interrupt(completed_count, input_count):
        if completed_count > input_count // 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        program.verify(method="sweep", progress=raise_interrupt)


def test_checkpoint_resumes_only_identical_sweep(monkeypatch, tmp_path):
    monkeypatch.setenv("ISA_SIM_CACHE", str(tmp_path))
    monkeypatch.setattr(sweep, "_CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(workers, "choose_range_length", lambda *_: 1 << 20)  # independent of the CPU speed
    interrupt_sweep(assemble_program(HIGH_INPUT))
    assert int(assemble_program(LOW_INPUT).verify(method="sweep").counterexample.inputs["x"], 16) == LOW_INPUT
    progress_fractions = []
    report = assemble_program(HIGH_INPUT).verify(
        method="sweep",
        progress=lambda completed_count, input_count: progress_fractions.append(
            completed_count / input_count
        ),
    )
    assert min(progress_fractions) > 0.5 and "resumed at" in str(report)
    assert int(report.counterexample.inputs["x"], 16) == HIGH_INPUT


def test_long_sweep_reports_progress_and_stops_on_sigint(tmp_path):
    (tmp_path / "p.ptx").write_text(
        SQUARE_PROGRAM + f"//@ in k: u8\n//@ set b = k\n//@ expect {VALID_CLAIM}\nmov.b32 c, b;"
    )
    command_line = [sys.executable, "-m", "isa_sim", "verify", "p.ptx", "--method", "sweep"]
    with subprocess.Popen(
        command_line, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        assert any("of 2^40 inputs" in text for text in child.stderr)
        child.send_signal(signal.SIGINT)
        stdout, stderr = child.communicate(timeout=30)
    assert child.returncode == 130 and "proved" not in stdout and "Traceback" not in stderr
