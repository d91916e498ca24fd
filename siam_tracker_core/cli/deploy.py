"""The commands `build-engine` and `doctor`."""

from typing import TYPE_CHECKING, Annotated

import typer

from siam_tracker_core.bundle import DEFAULT_MODEL
from siam_tracker_core.cli.options import ModelName

if TYPE_CHECKING:
    from siam_tracker_core.cli.doctor import BackendReport

_STATUS_LABELS = {True: "ok", False: "FAILED", None: "absent"}


def build_engine(model: ModelName = DEFAULT_MODEL) -> None:
    """Build a model's TensorRT engines for this GPU and cache them, so that the node starts without the wait."""
    from siam_tracker_core.inference.model import Model

    backend = Model(model, "tensorrt").backend
    from siam_tracker_core.backends.tensorrt.backend import TensorRtBackend  # which imports, now that one has opened

    assert isinstance(backend, TensorRtBackend)
    for path in backend.engine_files:
        typer.echo(f"Ready: {path}")


def doctor(
    model: ModelName = DEFAULT_MODEL,
    backends: Annotated[
        list[str] | None,
        typer.Option("--backend", help="Check only this backend, and fail if it is absent. Repeat for more."),
    ] = None,
) -> None:
    """Run each backend on the demo clip, and compare its boxes and time with the CPU's. Exits with 1 on a fault."""
    import logging

    from siam_tracker_core.cli.doctor import check_backends, describe_machine, describe_offline_cores

    logging.getLogger("siam_tracker_core.backends").setLevel(logging.WARNING)  # the output names each backend itself
    typer.echo(describe_machine())
    if warning := describe_offline_cores():
        typer.echo(warning)
    reports = []
    for report in check_backends(model, backends or ()):
        reports.append(report)
        typer.echo(f"{report.backend:<9}{_STATUS_LABELS[report.passed]:<7}{report.detail}")
        if metrics := _format_metrics(report, cpu=reports[0]):
            typer.echo(f"{'':<16}{metrics}")
    if any(report.passed is False for report in reports):
        raise typer.Exit(1)


def _format_metrics(report: "BackendReport", cpu: "BackendReport") -> str:
    if report.update_ms is None or cpu.update_ms is None:
        return ""
    timing = f"loads in {report.load_s:.1f} s, {report.update_ms:.2f} ms a frame"
    if report is cpu:
        return f"{timing}, IoU with the ground truth {report.iou:.3f}"
    return (
        f"{timing} ({cpu.update_ms / report.update_ms:.1f} times the CPU's speed), "
        f"IoU with the CPU's boxes {report.iou:.3f}, score error {report.score_error:.3f}"
    )
