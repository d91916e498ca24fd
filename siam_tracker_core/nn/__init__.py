"""Networks, labels and losses. Needs the extra named "train"."""

from siam_tracker_core.nn.architectures import build_network
from siam_tracker_core.nn.losses import LOSS_NAMES, compute_box_loss
from siam_tracker_core.nn.network import Candidates, SiameseNetwork

__all__ = ["LOSS_NAMES", "Candidates", "SiameseNetwork", "build_network", "compute_box_loss"]
