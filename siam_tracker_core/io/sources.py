"""Opens whatever a user names as a source of frames."""

from pathlib import Path

from siam_tracker_core.io.bags import is_bag, open_bag
from siam_tracker_core.io.frame_source import FrameSource
from siam_tracker_core.io.images import IMAGE_SUFFIXES, ImageSequence, find_image_directory, list_images

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".ts", ".mts", ".flv")


def open_frame_source(source: str | Path, topic: str | None = None) -> FrameSource:
    """Opens a video file, an image directory, a bag, a stream URL, or a camera by its index as a string.

    `topic` selects a bag's image topic. PyAV is imported only where it is needed: the node runs without it.
    """
    path = Path(source)
    is_url = isinstance(source, str) and "://" in source
    if not is_url and is_bag(path):
        return open_bag(path, topic)
    if topic:
        raise ValueError("--topic is for bags, and the source is not one")
    if is_url:
        from siam_tracker_core.io.live import open_url

        return open_url(str(source))
    if path.is_dir():
        if images := list_images(find_image_directory(path)):
            return ImageSequence(images)
        raise ValueError(f"{path} holds no images ({', '.join(IMAGE_SUFFIXES)})")
    if path.is_char_device():
        from siam_tracker_core.io.live import Camera

        return Camera(str(path))
    if path.exists():
        from siam_tracker_core.io.video import VideoFile

        # Without the protocol, FFmpeg would take the part of a name before a colon for one.
        return VideoFile(f"file:{path.absolute()}", str(path))
    if isinstance(source, str) and source.isdecimal():
        from siam_tracker_core.io.live import Camera

        return Camera(int(source))
    raise FileNotFoundError(f"no such video or directory: {source}")
