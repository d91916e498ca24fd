"""The boxes with which a user starts or corrects targets, as `--box` spells them."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

from siam_tracker_core.common.geometry import Box

PROMPT_SYNTAX = "[ID=]X,Y,W,H[@FRAME]"

_PROMPT = re.compile(r"\s*(?:(?P<id>\d+)\s*=)?(?P<box>[^=@]*)(?:@\s*(?P<frame>\d+))?\s*")


class Prompt(NamedTuple):
    target_id: int
    frame_number: int
    box: Box

    def __str__(self) -> str:
        return f"{self.target_id}={','.join(f'{value:g}' for value in self.box)}@{self.frame_number}"


def parse_prompts(texts: Iterable[str], default_frame_number: int) -> list[Prompt]:
    """Sorted by frame. The boxes without an id get 0, 1, ... in the order given."""
    default_ids, prompts = itertools.count(), {}
    for text in texts:
        match = _PROMPT.fullmatch(text)
        try:
            x, y, width, height = map(float, match["box"].replace(",", " ").split() if match else ())
        except ValueError:
            raise ValueError(f"--box takes four numbers, as {PROMPT_SYNTAX}, got {text!r}") from None
        assert match
        target_id = int(match["id"]) if match["id"] else next(default_ids)
        frame_number = int(match["frame"] or default_frame_number)
        if (frame_number, target_id) in prompts:
            raise ValueError(f"target {target_id} has two boxes in frame {frame_number}")
        prompts[frame_number, target_id] = Prompt(target_id, frame_number, (x, y, width, height))
    return [prompts[key] for key in sorted(prompts)]


def check_prompt_range(prompts: Iterable[Prompt], first: int, last: int | None) -> None:
    for prompt in prompts:
        if prompt.frame_number < first:
            raise ValueError(f"--box {prompt} lies before the first frame, {first}")
        if last is not None and prompt.frame_number > last:
            raise ValueError(f"--box {prompt} lies after the last frame, {last}")
