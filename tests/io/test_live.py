"""Streams from servers on the loopback interface."""

import socket
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, islice

import cv2
import pytest

from siam_tracker_core.io import live
from siam_tracker_core.io.sources import open_frame_source

from .rtsp_server import serve_rtsp
from .synthetic_video import draw_numbered_frame, read_frame_number, write_numbered_video


@pytest.fixture(autouse=True)
def _shorten_timeouts(monkeypatch):
    monkeypatch.setattr(live, "RECONNECT_INTERVAL_S", 0.02)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@contextmanager
def serve_http(headers, generate_body):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            with suppress(ConnectionError):
                for chunk in generate_body():
                    self.wfile.write(chunk)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://user:secret@127.0.0.1:{server.server_port}/video"
        server.shutdown()


def serve_mjpeg(numbers, frames_per_connection=None):
    def generate_body():
        for number in islice(numbers, frames_per_connection):
            jpeg = cv2.imencode(".jpg", draw_numbered_frame(number))[1].tobytes()
            yield b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
            time.sleep(0.005)

    return serve_http({"Content-Type": "multipart/x-mixed-replace; boundary=frame"}, generate_body)


def test_a_slow_consumer_gets_the_newest_frame():
    all_sent = threading.Event()

    def generate_numbers():
        yield from range(60)
        all_sent.set()

    with serve_mjpeg(generate_numbers()) as url, closing(open_frame_source(url).read_frames()) as frames:
        received = [next(frames)]
        assert all_sent.wait(30)
        time.sleep(0.3)
        while received[-1].number < 59:
            received.append(next(frames))
    assert len(received) < 10
    assert [read_frame_number(frame.image) for frame in received] == [frame.number for frame in received]
    assert received[-1].time_s == pytest.approx(time.time(), abs=60)


@pytest.mark.parametrize("serve", [serve_mjpeg, serve_rtsp])
def test_a_dropped_connection_is_opened_again(caplog, serve):
    with serve(count(), 30) as url, closing(open_frame_source(url).read_frames()) as frames:
        numbers = []
        while not numbers or numbers[-1] < 70:
            numbers.append(read_frame_number(next(frames).image))
    assert numbers == sorted(set(numbers))
    assert "reconnecting to " in caplog.text
    assert "secret" not in caplog.text


def test_a_stream_that_does_not_reconnect_is_an_error_after_its_frames(monkeypatch):
    monkeypatch.setattr(live, "RECONNECT_TIMEOUT_S", 1.0)
    frames = []
    with serve_mjpeg(iter(range(30))) as url, pytest.raises(OSError, match=r"//127\.0\.0\.1.* sent no frame for 1 s"):
        frames.extend(open_frame_source(url))
    assert read_frame_number(frames[-1]) == 29


def test_a_recording_at_a_url_gives_every_frame_and_ends(tmp_path):
    data = write_numbered_video(tmp_path / "a.mkv").read_bytes()
    with serve_http({"Content-Length": len(data)}, lambda: [data]) as url:
        assert [read_frame_number(image) for image in open_frame_source(url)] == list(range(40))


def test_a_refused_connection_and_an_unknown_scheme_are_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}/cam"
        with pytest.raises(OSError, match=f"^cannot open rtsp://{address}: Connection refused"):
            open_frame_source(f"rtsp://user:secret@{address}")
        with pytest.raises(ValueError, match="a URL must begin with one of http"):
            open_frame_source(f"rstp://{address}")
