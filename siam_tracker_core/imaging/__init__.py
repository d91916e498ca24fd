"""Pixels: crops, pixel formats, image message decoding and drawing."""
