"""What each row of the papers' tables changes, and the metrics that the papers give for it."""

from __future__ import annotations

from dataclasses import dataclass

from siam_tracker_core.common.settings import TrackingSettings

PAPER_ADJUSTMENT = {"adjust_above": 0.95, "adjust_every": 30, "adjust_rate": 0.2, "first_share": 0.0}
RADII = {"ellipse": (0.25, 0.5), "rhombus": (0.3, 0.6)}  # inner and outer, from SiamBAN and from TA-Siam


@dataclass(frozen=True)
class Row:
    name: str
    objective: dict[str, str | float]  # changes to the base config's
    published: tuple[float | None, ...]
    adjusted: bool | None = None  # template adjustment on or off; None leaves it as the base config has it

    def get_tracking_overrides(self, base: TrackingSettings) -> dict[str, float]:
        """A model that adjusts its template keeps its own constants, as they depend on how it scores."""
        if self.adjusted is None or self.adjusted == bool(base.adjust_rate):
            return {}
        return dict(PAPER_ADJUSTMENT) if self.adjusted else {"adjust_rate": 0.0}


@dataclass(frozen=True)
class Table:
    title: str
    published_names: tuple[str, ...]
    rows: tuple[Row, ...]  # in the paper's first and last metric, every later row beats the first


def _create_shape_row(inner: str, outer: str, published: float) -> Row:
    objective: dict[str, str | float] = {"box_loss": "diou", "labels": "shapes"}
    objective |= {"inner_shape": inner, "inner_radius": RADII[inner][0]}
    objective |= {"outer_shape": outer, "outer_radius": RADII[outer][1]}
    return Row(f"{inner} in {outer}", objective, (published,), adjusted=True)


TABLES = {
    "losses": Table(
        "Box losses (the MIoU paper's tables 3 and 4)",
        ("OTB100 success", "OTB100 precision", "VOT2016 EAO"),
        (
            Row("smooth L1", {"box_loss": "smooth_l1"}, (0.585, 0.816, 0.311)),
            Row("IoU", {"box_loss": "iou"}, (0.594, 0.815, 0.343)),
            Row("GIoU", {"box_loss": "giou"}, (None, None, 0.338)),
            Row("DIoU", {"box_loss": "diou"}, (0.603, 0.823, 0.329)),
            Row("IoU and aspect", {"box_loss": "iou_aspect"}, (0.600, 0.824, None)),
            Row("MIoU", {"box_loss": "miou"}, (0.610, 0.845, 0.358)),
        ),
    ),
    "components": Table(
        "DIoU and template adjustment (TA-Siam's table 4)",
        ("VOT2016 EAO",),
        (
            Row("neither", {"box_loss": "iou"}, (0.494,), adjusted=False),
            Row("DIoU", {"box_loss": "diou"}, (0.505,), adjusted=False),
            Row("adjustment", {"box_loss": "iou"}, (0.538,), adjusted=True),
            Row("both", {"box_loss": "diou"}, (0.555,), adjusted=True),
        ),
    ),
    "labels": Table(
        "Label shapes (TA-Siam's table 5)",
        ("GOT-10k AO",),
        (
            _create_shape_row("ellipse", "ellipse", 0.575),
            _create_shape_row("rhombus", "ellipse", 0.581),
            _create_shape_row("ellipse", "rhombus", 0.577),
            _create_shape_row("rhombus", "rhombus", 0.608),
        ),
    ),
}
