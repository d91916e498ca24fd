import pytest

from siam_tracker_core.common.result import State
from siam_tracker_core.labeling.passes import Label
from siam_tracker_core.labeling.propagation import apply_correction, mark_unsure

LABELS = {
    "t": Label((0, 0, 10, 10), 0.9, State.TRACKING),  # the target
    "T": Label((0, 0, 20, 20), 0.9, State.TRACKING),  # four times its area
    "d": Label((50, 0, 10, 10), 0.9, State.TRACKING),  # a distractor
    "-": Label((0, 0, 10, 10), 0.0, State.LOST),
}


def parse_labels(text):
    return {number: LABELS[symbol] for number, symbol in enumerate(text)}


def format_labels(labels):
    symbols = {label: symbol for symbol, label in LABELS.items()}
    return "".join("?" if label.state is State.DOUBTFUL else symbols[label] for _, label in sorted(labels.items()))


@pytest.mark.parametrize(
    ("forward", "backward", "expected", "unread_count"),
    [
        ("tttttddd", "tttttttt", "tttttttt", 2),
        ("tttt----", "tttttttt", "tttttttt", 1),
        ("ttttdddd", "tttt--tt", "tttt--tt", 1),
        ("ttdddddd", "----tttt", "????????", 0),
        ("tt--dddd", "tt--tttt", "tt--????", 0),
    ],
)
def test_a_correction_reaches_back_to_where_the_passes_agree(forward, backward, expected, unread_count):
    labels, steps = parse_labels(forward), reversed(parse_labels(backward).items())
    assert format_labels(labels | apply_correction(labels, steps)) == expected
    assert len(list(steps)) == unread_count


@pytest.mark.parametrize(
    ("labels", "prompt_numbers", "expected"),
    [("tttt-----ttt", [0], "tt????-????t"), ("tttTTT", [0], "tt??TT"), ("t-----", [0], "t??---")],
)
def test_labels_around_a_loss_or_a_jump_in_size_are_unsure(labels, prompt_numbers, expected):
    assert format_labels(mark_unsure(parse_labels(labels), prompt_numbers)) == expected
