"""Writes clips of a bright square, whose boxes are known exactly."""

import cv2
import numpy as np

FRAME_SIZE = (96, 64)


def create_boxes(count, step=2):
    return np.array([[10.0 + step * index, 20, 16, 12] for index in range(count)])


def draw_frame(box):
    frame = np.full((FRAME_SIZE[1], FRAME_SIZE[0], 3), 30, np.uint8)
    if not np.isnan(box[0]):
        x, y, width, height = map(int, box)
        frame[y : y + height, x : x + width] = (120, 220, 250)
    return frame


def save_frames(directory, boxes, pattern="{:08}.jpg"):
    directory.mkdir(parents=True, exist_ok=True)
    for number, box in enumerate(boxes, 1):
        # PNG data under any name keeps the square's edges exact.
        (directory / pattern.format(number)).write_bytes(cv2.imencode(".png", draw_frame(box))[1].tobytes())


def save_video(path, boxes):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 25, FRAME_SIZE)
    for box in boxes:
        writer.write(draw_frame(box))
    writer.release()


def save_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, fmt="%.10g", delimiter=",")


def save_clip(directory, boxes, drawn_boxes=None):
    save_frames(directory, boxes if drawn_boxes is None else drawn_boxes)
    save_table(directory / "groundtruth.txt", boxes)


def save_got10k(directory, boxes, cover):
    save_clip(directory, boxes)
    for name, labels in (("cover", cover), ("absence", np.equal(cover, 0)), ("cut_by_image", np.zeros(len(cover)))):
        save_table(directory / f"{name}.label", labels)
    (directory / "meta_info.ini").write_text(f"[METAINFO]\nresolution: {FRAME_SIZE}\n")
    with (directory.parent / "list.txt").open("a") as listing:
        listing.write(f"{directory.name}\n")
