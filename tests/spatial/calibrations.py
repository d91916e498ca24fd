"""The fields of a sensor_msgs/CameraInfo."""

from types import SimpleNamespace

SIZE = (640, 480)


def create_camera_info(**changes):
    fields = {
        "width": 640,
        "height": 480,
        "distortion_model": "plumb_bob",
        "d": [0.0] * 5,
        "k": [400, 0, 319.5, 0, 410, 239.5, 0, 0, 1],
        "p": [300, 0, 299.5, 0, 0, 300, 249.5, 0, 0, 0, 1, 0],
        "r": [1, 0, 0, 0, 1, 0, 0, 0, 1],
        "binning_x": 0,
        "binning_y": 0,
        "roi": SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0),
    }
    return SimpleNamespace(**{**fields, **changes})
