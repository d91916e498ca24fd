"""Times a SAM 2.1 bundle beside the same weights in `transformers`' Sam2VideoModel on whole frames, in one run.

    python benchmarks/sam2_speed.py BUNDLE [--backend cpu|cuda|tensorrt] [--threads N] [--frames N]

Needs the extra "sam2". Exits with 1 unless the bundle is 10 times as fast on the CPU, or 5 times on a GPU.
"""

from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import cv2
import torch
import typer
from transformers import Sam2VideoInferenceSession

from siam_tracker_core import Tracker
from siam_tracker_core.bundle import WEIGHTS, Bundle
from siam_tracker_core.cli.doctor import describe_machine
from siam_tracker_core.common.arrays import Image
from siam_tracker_core.evaluation.timing import summarize_durations, time_calls
from siam_tracker_core.io.demo_clip import generate_demo_clip
from siam_tracker_core.nn.sam2 import IMAGENET_MEAN, IMAGENET_STD, build_sam2

WHOLE_FRAME_PX = 1024
MIN_CPU_SPEEDUP, MIN_GPU_SPEEDUP = 10, 5
BOX_LABELS = (2, 3)


class ReferenceTracker:
    """Streams one target through Sam2VideoModel: in FP32 on the CPU, and in BF16 on a GPU."""

    def __init__(self, bundle: Bundle, image_px: int, device: str = "cpu") -> None:
        self._device, self._dtype = device, torch.float32 if device == "cpu" else torch.bfloat16
        self.model = build_sam2(bundle.network["config"], bundle.read(WEIGHTS), image_px).to(device, self._dtype)

    def preprocess(self, frame: Image) -> torch.Tensor:
        rgb = torch.from_numpy(cv2.resize(frame[..., ::-1], (self.model.image_size,) * 2)) / 255
        normalized = (rgb - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)
        return normalized.permute(2, 0, 1).contiguous().to(self._device, self._dtype)

    def init(self, pixels: torch.Tensor, points: list[list[float]], labels: tuple[int, ...]) -> dict[str, Any]:
        """`points` are in the pixels of the resized frame. Returns the session's outputs for frame 0."""
        devices = dict.fromkeys(("inference_device", "inference_state_device", "video_storage_device"), self._device)
        self._session = Sam2VideoInferenceSession(**devices, dtype=self._dtype)
        prompt = {"point_coords": torch.tensor([[points]]).float(), "point_labels": torch.tensor([[labels]]).int()}
        self._session.add_point_inputs(self._session.obj_id_to_idx(0), 0, prompt)
        self._session.obj_with_new_inputs = [0]
        self.model(self._session, frame_idx=0, frame=pixels)
        self.outputs = self._session.output_dict_per_obj[0]["non_cond_frame_outputs"]
        return self._session.output_dict_per_obj[0]["cond_frame_outputs"][0]

    def update(self, pixels: torch.Tensor, frame_index: int) -> torch.Tensor:
        """Returns the mask's logits. `outputs` then has an entry for `frame_index`."""
        return self.model(self._session, frame_idx=frame_index, frame=pixels).pred_masks.cpu()


def main(
    bundle: Path,
    backend: str = "cpu",
    threads: int = 1,
    frames: Annotated[int | None, typer.Option(min=1, show_default="2 on the CPU, 50 on a GPU")] = None,
) -> None:
    is_cpu = backend == "cpu"
    torch.set_num_threads(threads)
    frame_count = frames or (2 if is_cpu else 50)
    (first, *images), ((x, y, width, height), *_) = zip(*islice(generate_demo_clip(), 1 + frame_count), strict=True)
    tracker = Tracker(bundle, backend, threads)
    tracker.init(first, (x, y, width, height))
    crop_ms = summarize_durations(time_calls(tracker.update, images)[1]).median_ms

    reference = ReferenceTracker(tracker.model.bundle, WHOLE_FRAME_PX, "cpu" if is_cpu else "cuda")
    corners = torch.tensor([[x, y], [x + width, y + height]]) * WHOLE_FRAME_PX / torch.tensor(first.shape[1::-1])
    first_outputs = reference.init(reference.preprocess(first), corners.tolist(), BOX_LABELS)
    # Its memory is filled at once, as it is from the 16th frame of a video on. Its preprocessing is not timed.
    start_index = reference.model.config.max_object_pointers_in_encoder
    reference.outputs.update(dict.fromkeys(range(1, start_index), first_outputs))
    inputs = [(reference.preprocess(image), index) for index, image in enumerate(images, start_index)]
    whole_ms = summarize_durations(time_calls(lambda each: reference.update(*each), inputs)[1]).median_ms

    speedup, min_speedup = whole_ms / crop_ms, MIN_CPU_SPEEDUP if is_cpu else MIN_GPU_SPEEDUP
    print(describe_machine())
    print(f"Tracker, {tracker.model.bundle.search_px} px: {crop_ms:.2f} ms ({tracker.model.backend.description})")
    print(f"Sam2VideoModel, {WHOLE_FRAME_PX} px: {whole_ms:.2f} ms (torch {torch.__version__})")
    print(f"{speedup:.1f} times as fast (at least {min_speedup})")
    if speedup < min_speedup:
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
