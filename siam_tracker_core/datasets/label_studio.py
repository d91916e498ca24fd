"""Label Studio's JSON and JSON-MIN exports of video tasks: key frames in percent, counted from 1."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import orjson

from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.datasets.targets import MAX_FRAME_COUNT, TargetRows, compute_rotated_bounds, create_sequences
from siam_tracker_core.io.sources import VIDEO_SUFFIXES, open_frame_source
from siam_tracker_core.io.text_files import read_text

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio adds it to the name of an uploaded file
_BOX_KEYS = ("x", "y", "width", "height")


def is_label_studio_file(path: Path) -> bool:
    """Whether the JSON file is a list, with key frames."""
    with path.open("rb") as file:
        is_list = file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
    return is_list and '"sequence"' in read_text(path)


def load_label_studio(path: Path) -> list[AnnotatedSequence]:
    """Each task's video is found by its name, in or below the file's directory. Its last annotation counts."""
    videos = [each for each in sorted(path.parent.rglob("*")) if each.suffix.lower() in VIDEO_SUFFIXES]
    sequences = []
    try:
        for task in orjson.loads(read_text(path)):
            annotations = [each for each in task.get("annotations", [task]) if not each.get("was_cancelled")]
            if annotations and (regions := list(_find_regions(annotations[-1].get("result", annotations[-1])))):
                video = _find_video(task.get("data", task), videos, path)
                sequences += create_sequences(video.stem, _read_targets(regions, video), path, video)
    except (orjson.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"cannot read {path} as a Label Studio export: {error!r}") from None
    return sequences


def _find_regions(value: Any) -> Iterator[dict[str, Any]]:
    """JSON-MIN keeps the regions under a name that the project chooses."""
    if isinstance(value, dict) and value.get("sequence"):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _find_regions(child)


def _find_video(data: dict[str, Any], videos: list[Path], path: Path) -> Path:
    urls = [unquote(value) for value in data.values() if isinstance(value, str)]
    names = [part for url in urls for part in re.split(r"[/\\?=&]", url) if part.lower().endswith(VIDEO_SUFFIXES)]
    if not names:
        raise ValueError(f"{path} has a task that names no video file")
    original_name = _UPLOAD_PREFIX.sub("", names[0])
    matches = [video for video in videos if video.name == names[0]]
    matches = matches or [video for video in videos if original_name in (video.name, video.name.replace(" ", "_"))]
    if len(matches) != 1:
        raise FileNotFoundError(f"{path} needs one video named {original_name} in {path.parent}, found {len(matches)}")
    return matches[0]


def _read_targets(regions: list[dict[str, Any]], video: Path) -> dict[str, TargetRows]:
    source = open_frame_source(video)
    height, width = next(iter(source)).shape[:2]
    targets = {}
    for target_id, region in enumerate(regions):
        keys = sorted(region["sequence"], key=lambda key: key["frame"])
        # Label Studio assumes 24 frames a second unless its `frameRate` is set, whatever the video has.
        scale = source.fps / fps if source.fps and (fps := _get_frame_rate(region, keys[-1])) else 1.0
        key_indices = np.round(np.array([key["frame"] - 1 for key in keys]) * scale)
        # An enabled last key frame holds until the video ends; its length is an estimate, so that part is unscored.
        last_index = min(key_indices[-1], (source.frame_count or MAX_FRAME_COUNT) - 1)
        indices = np.arange(max(key_indices[0], 0), last_index + 1)
        columns = [[key[name] for key in keys] for name in _BOX_KEYS] + [[key.get("rotation") or 0 for key in keys]]
        values = np.column_stack([np.interp(indices, key_indices, np.array(each, float)) for each in columns])
        boxes = compute_rotated_bounds(values[:, :4] * (width, height, width, height) / 100, values[:, 4], pivot=0)
        previous = np.searchsorted(key_indices, indices, "right") - 1
        is_enabled = np.array([key.get("enabled", True) for key in keys], bool)
        boxes[~is_enabled[previous] & (indices > key_indices[previous])] = np.nan
        targets[str(target_id)] = TargetRows(indices, boxes, np.zeros(len(indices), bool))
    return targets


def _get_frame_rate(region: dict[str, Any], key: dict[str, Any]) -> float | None:
    if key.get("time"):
        return float(key["frame"] / key["time"])
    return region["framesCount"] / region["duration"] if region.get("framesCount") and region.get("duration") else None
