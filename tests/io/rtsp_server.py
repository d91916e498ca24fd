"""A minimal RTSP camera: H.264 in RTP, interleaved on the TCP connection (RFC 2326 and RFC 6184)."""

import re
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count, islice

import av

from .synthetic_video import SIZE, draw_numbered_frame

SDP = "v=0\r\nc=IN IP4 127.0.0.1\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
RESPONSES = {
    "DESCRIBE": f"Content-Type: application/sdp\r\nContent-Length: {len(SDP)}\r\n\r\n{SDP}",
    "SETUP": "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n",
}


def generate_rtp_packets(numbers):
    encoder, sequence_numbers = av.CodecContext.create("h264", "w"), count()
    encoder.width, encoder.height, encoder.pix_fmt = *SIZE, "yuv420p"
    encoder.options = {"tune": "zerolatency", "preset": "ultrafast", "x264-params": "slice-max-size=1200"}
    for number in numbers:
        frame = av.VideoFrame.from_ndarray(draw_numbered_frame(number), format="bgr24")
        frame.pts = number
        units = re.split(b"\0?\0\0\1", b"".join(map(bytes, encoder.encode(frame))))[1:]
        for index, unit in enumerate(units):
            marker = 0x80 * (index == len(units) - 1)
            yield struct.pack(">BBHII", 0x80, marker | 96, next(sequence_numbers), number * 3000, 1) + unit
        time.sleep(0.005)


@contextmanager
def serve_rtsp(numbers, frames_per_connection):
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while request := b"".join(iter(lambda: self.rfile.readline().rstrip(b"\r\n"), b"")).decode():
                method, sequence = request.split()[0], re.search(r"CSeq: (\d+)", request)[1]
                self.wfile.write(f"RTSP/1.0 200 OK\r\nCSeq: {sequence}\r\n".encode())
                self.wfile.write(RESPONSES.get(method, "\r\n").encode())
                if method == "PLAY":
                    with suppress(ConnectionError):
                        for packet in generate_rtp_packets(islice(numbers, frames_per_connection)):
                            self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
                    return

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"rtsp://user:secret@127.0.0.1:{server.server_address[1]}/cam"
        server.shutdown()
