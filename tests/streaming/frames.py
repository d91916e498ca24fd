"""A small camera at 25 Hz."""

from ..imaging.synthetic_images import SECOND, create_message, draw_scene, encode_image

BOX, OTHER = (20, 60, 40, 40), (250, 20, 40, 40)
SIZE = (320, 180)


def get_stamp(index):
    return 100 * SECOND + index * SECOND // 25


def create_frame(index, *boxes):
    return create_message(encode_image(draw_scene(*boxes, size=SIZE), "rgb8"), get_stamp(index))
