"""Videos in which each frame shows its own number."""

import av
import numpy as np

SIZE = (160, 96)
BIT_COUNT, BIT_PX = 8, 16


def draw_numbered_frame(number):
    """Noise, so that every packet has a similar size, below a row of black and white squares."""
    image = np.random.default_rng(number).integers(100, 140, (SIZE[1], SIZE[0], 3), np.uint8)
    image[:BIT_PX, : BIT_COUNT * BIT_PX] = np.repeat(255 * (number >> np.arange(BIT_COUNT) & 1), BIT_PX)[:, None]
    return image


def read_frame_number(image):
    squares = image[4 : BIT_PX - 4, : BIT_COUNT * BIT_PX].reshape(-1, BIT_COUNT, BIT_PX * 3).mean(axis=(0, 2))
    return int((squares > 127) @ (1 << np.arange(BIT_COUNT)))


def write_video(path, images, codec="h264", fps=30, times=None, pixel_format="yuv420p"):
    """`times` are in frames. An MP4 file has its index first, so that it still opens when truncated."""
    with av.open(f"file:{path}", "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as container:
        stream = container.add_stream(codec, fps, options={"g": "10", "threads": "1"})
        for index, image in enumerate(images):
            if not index:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
                stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else pixel_format
            frame = av.VideoFrame.from_ndarray(image, format="bgr24" if image.ndim == 3 else pixel_format)
            frame.pts = times[index] if times else index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_numbered_video(path, count=40, **options):
    return write_video(path, map(draw_numbered_frame, range(count)), **options)
