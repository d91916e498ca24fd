"""The report's plots, as SVG. Names of trackers and sequences stay out of them: the page sets those as text."""

import io

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.typing import NDArray

from siam_tracker_core.common.arrays import BoolArray, Float64Array
from siam_tracker_core.evaluation.scoring.scores import Curve

TIMELINE_STEPS = 400

# Curve: the labels of its axes.
_AXES = {
    "success": ("Overlap threshold", "Fraction of frames above it"),
    "precision": ("Center error threshold, pixels", "Fraction of frames within it"),
    "normalised_precision": ("Center error threshold, target sizes", "Fraction of frames within it"),
    "eao": ("Sequence length, frames", "Expected average overlap"),
    "f_score": ("Recall", "Precision"),
}


def plot_curves(kind: str, curves: list[Curve], colors: list[str]) -> bytes:
    """One curve for each tracker; the first is drawn on top."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9, "font.family": "sans-serif"}):
        figure = Figure(figsize=(3.8, 3))
        axes = figure.add_axes((0.14, 0.15, 0.82, 0.82))
        for curve, color in reversed(list(zip(curves, colors, strict=True))):
            axes.plot(curve.x, curve.y, color=color, linewidth=1.8)
        if curves[0].averaged_over:
            axes.axvspan(*curves[0].averaged_over, color="0.92", zorder=0)
        axes.set(xlabel=_AXES[kind][0], ylabel=_AXES[kind][1], xlim=(0, 1 if kind == "f_score" else curves[0].x[-1]))
        axes.set_ylim(0, 1.01)
        axes.grid(color="0.85", linewidth=0.6)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def create_timeline_path(overlaps: Float64Array) -> str:
    """SVG path data for overlap over time, in a box `TIMELINE_STEPS` wide and 100 high, broken where it is NaN.

    A long sequence shows the lowest overlap of each step, so that a short loss stays visible.
    """
    starts = _compute_step_starts(len(overlaps))
    heights = 100 * (1 - np.fmin.reduceat(overlaps, starts))
    drawn = ~np.isnan(heights)
    commands = np.where(np.concatenate([[False], drawn[:-1]]), "L", "M")
    positions = (starts + 0.5) * TIMELINE_STEPS / len(overlaps)
    points = zip(commands[drawn].tolist(), positions[drawn].tolist(), heights[drawn].tolist(), strict=True)
    return "".join(f"{command}{x:.1f} {y:.0f}" for command, x, y in points)


def create_shaded_path(flags: BoolArray) -> str:
    """SVG path data, in the same box, for a band over each stretch of flagged frames."""
    starts = _compute_step_starts(len(flags))
    changes = np.flatnonzero(np.diff(np.logical_or.reduceat(flags, starts), prepend=False, append=False))
    edges = np.append(starts, len(flags))[changes] * TIMELINE_STEPS / len(flags)
    return "".join(f"M{left:.1f} 0H{right:.1f}V100H{left:.1f}Z" for left, right in edges.reshape(-1, 2))


def _compute_step_starts(frame_count: int) -> NDArray[np.intp]:
    steps = min(frame_count, TIMELINE_STEPS)
    return np.arange(steps) * frame_count // steps
