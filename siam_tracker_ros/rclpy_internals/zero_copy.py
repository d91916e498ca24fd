"""`sensor_msgs/Image` for subscribers, with its pixels left where the middleware put them.

rclpy's generated converter copies them twice more, which takes as long as tracking at 1080p. rclpy finds a type's
converter in a capsule on its metaclass, so this type is Image with that one capsule replaced.
"""

from __future__ import annotations

import array
import ctypes
import weakref
from dataclasses import dataclass
from typing import Any

from rclpy.serialization import deserialize_message, serialize_message
from rclpy.type_support import check_for_type_support
from sensor_msgs.msg import Image

_FIELDS = ("header", "height", "width", "encoding", "is_bigendian", "step")


class _CSequence(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t), ("capacity", ctypes.c_size_t))


class _CImage(ctypes.Structure):
    """`sensor_msgs__msg__Image`, as rosidl_generator_c lays it out."""

    _fields_ = (
        ("stamp", ctypes.c_uint32 * 2),
        ("frame_id", _CSequence),
        ("height", ctypes.c_uint32),
        ("width", ctypes.c_uint32),
        ("encoding", _CSequence),
        ("is_bigendian", ctypes.c_uint8),
        ("step", ctypes.c_uint32),
        ("data", _CSequence),
    )


_ToPython = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)


class _ImageFunctions:
    """The C functions in the capsules of Image's metaclass."""

    def __init__(self) -> None:
        check_for_type_support(Image)
        get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )

        def load(capsule_name: str, *signature: Any) -> Any:
            return ctypes.PYFUNCTYPE(*signature)(get_pointer(getattr(type(Image), capsule_name), None))

        self.create = load("_CREATE_ROS_MESSAGE", ctypes.c_void_p)
        self.destroy = load("_DESTROY_ROS_MESSAGE", None, ctypes.c_void_p)
        self.copy_from_python = load("_CONVERT_FROM_PY", ctypes.c_bool, ctypes.py_object, ctypes.c_void_p)
        self.copy_to_python = load("_CONVERT_TO_PY", ctypes.py_object, ctypes.c_void_p)


def create_zero_copy_image_type() -> Any:
    """Raises an exception unless the C message has the expected layout and an image survives a round trip."""
    functions, probe = _ImageFunctions(), _create_probe()
    _check_layout(functions, probe)

    def convert(address: int) -> Any:
        # rclpy destroys the message that it took, so the pixels move to another, which lives as long as their views.
        owner_address = functions.create()
        taken, owner = _CImage.from_address(address), _CImage.from_address(owner_address)
        owner.data, taken.data = taken.data, _CSequence.from_buffer_copy(owner.data)
        pixels = (ctypes.c_uint8 * owner.data.size).from_address(owner.data.data or owner_address)
        weakref.finalize(pixels, functions.destroy, owner_address)
        image = functions.copy_to_python(address)
        return ZeroCopyImage(
            image.header, image.height, image.width, image.encoding, image.is_bigendian, image.step, pixels
        )

    create_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, _ToPython, ctypes.c_char_p, ctypes.c_void_p)(
        ("PyCapsule_New", ctypes.pythonapi)
    )

    class Metaclass(type(Image)):  # type: ignore[misc]
        _converter = _ToPython(convert)  # the capsule holds no reference to it
        _CONVERT_TO_PY = create_capsule(_converter, None, None)

    @dataclass
    class ZeroCopyImage(metaclass=Metaclass):
        header: Any
        height: int
        width: int
        encoding: str
        is_bigendian: int
        step: int
        data: Any

    received = deserialize_message(serialize_message(probe), ZeroCopyImage)
    if bytes(received.data) != bytes(probe.data) or any(
        getattr(received, key) != getattr(probe, key) for key in _FIELDS
    ):
        raise RuntimeError("an image changed in a round trip")
    return ZeroCopyImage


def _create_probe() -> Image:
    """Every field and length has a value of its own."""
    probe = Image(height=0x01020304, width=0x05060708, encoding="bayer_rggb16", is_bigendian=0x5A, step=0x090A0B0C)
    probe.header.stamp.sec, probe.header.stamp.nanosec, probe.header.frame_id = 0x11121314, 0x15161718, "probe"
    probe.data = array.array("B", range(251))
    return probe


def _check_layout(functions: _ImageFunctions, probe: Image) -> None:
    """Writes nothing through the overlay, and follows no pointer until every number is at its expected offset."""
    address = functions.create()
    try:
        is_filled, image = functions.copy_from_python(probe, address), _CImage.from_address(address)
        stamp, size = probe.header.stamp, len(probe.data)
        actual_and_expected = [
            (list(image.stamp), [stamp.sec, stamp.nanosec]),
            ((image.frame_id.size, image.encoding.size), (len(probe.header.frame_id), len(probe.encoding))),
            ((image.height, image.width, image.step), (probe.height, probe.width, probe.step)),
            ((image.is_bigendian, image.data.size, image.data.capacity), (probe.is_bigendian, size, size)),
        ]
        is_aligned = is_filled and all(actual == expected for actual, expected in actual_and_expected)
        if not (is_aligned and ctypes.string_at(image.data.data, size) == bytes(probe.data)):
            raise RuntimeError("sensor_msgs__msg__Image has an unknown memory layout")
    finally:
        functions.destroy(address)
