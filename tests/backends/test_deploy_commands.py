"""`build-engine` and `doctor`."""

import logging
import re

import pytest
import typer
from typer.testing import CliRunner

from siam_tracker_core.backends import BackendUnavailableError, availability
from siam_tracker_core.cli import deploy, doctor

from .fake_cuda import ERRORS
from .fake_machines import install_fake_tensorrt


@pytest.fixture
def run(monkeypatch, caplog):
    monkeypatch.setattr(doctor, "FRAME_COUNT", 10)
    caplog.set_level(logging.INFO, "siam_tracker_core.backends")  # so that the level is put back afterwards
    app = typer.Typer()
    app.command()(deploy.build_engine)
    app.command()(deploy.doctor)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


def parse_statuses(result):
    return dict(re.findall(r"^(cpu|cuda|tensorrt) +(\w+)", result.output, re.MULTILINE))


def test_build_engine_names_the_files_that_it_made(run, monkeypatch, cache, graph_count):
    install_fake_tensorrt(monkeypatch)
    lines = run("build-engine").output.splitlines()
    assert sorted(lines) == sorted(f"Ready: {path}" for path in cache.glob("*.engine"))
    assert len(lines) == graph_count


def test_without_a_gpu(run, monkeypatch):
    monkeypatch.setattr(availability, "DRIVER_LIBRARY", "no-such-driver")
    with pytest.raises(BackendUnavailableError, match="no NVIDIA driver"):
        run("build-engine")
    result = run("doctor")
    assert (result.exit_code, parse_statuses(result)) == (0, {"cpu": "ok", "cuda": "absent", "tensorrt": "absent"})
    assert result.output.count("there is no NVIDIA driver") == 2
    result = run("doctor", "--backend", "tensorrt")
    assert (result.exit_code, parse_statuses(result)) == (1, {"cpu": "ok", "tensorrt": "FAILED"})


def test_doctor_passes_a_working_gpu(run, trt):
    result = run("doctor")
    assert (result.exit_code, parse_statuses(result)) == (0, {"cpu": "ok", "cuda": "absent", "tensorrt": "ok"})
    assert float(re.search(r"IoU with the CPU's boxes ([\d.]+)", result.output)[1]) > 0.97


def test_doctor_finds_wrong_boxes_that_only_batches_give(run, trt):
    trt.state.skew_px = 10
    result = run("doctor")
    assert (result.exit_code, parse_statuses(result)["tensorrt"]) == (1, "FAILED")
    assert "its results differ from the CPU's" in result.output


def test_doctor_reports_a_device_fault(run, trt):
    trt.state.cuda.failures["cudaGraphLaunch"] = ERRORS.cudaErrorIllegalAddress
    result = run("doctor")
    assert (result.exit_code, parse_statuses(result)["tensorrt"]) == (1, "FAILED")
    assert "cudaGraphLaunch gave cudaErrorIllegalAddress" in result.output


@pytest.mark.parametrize(("online", "warning_count"), [("0-3", 1), ("0-5", 0)])
def test_doctor_warns_of_offline_cores_on_arm(run, monkeypatch, tmp_path, online, warning_count):
    (tmp_path / "present").write_text("0-5\n")
    (tmp_path / "online").write_text(f"{online}\n")
    monkeypatch.setattr(doctor, "CPU_DIRECTORY", tmp_path)
    monkeypatch.setattr(doctor.platform, "machine", lambda: "aarch64")
    assert run("doctor", "--backend", "cpu").output.count(f"only cores {online} of 0-5 are online") == warning_count


@pytest.mark.parametrize(
    ("arguments", "message"), [(["--backend", "gpu"], "unknown backend 'gpu'"), (["--model", "nowhere"], "'nowhere'")]
)
def test_doctor_rejects_bad_arguments(run, arguments, message):
    with pytest.raises(ValueError, match=message):
        run("doctor", *arguments)
