"""16-bit files written byte by byte, because Pillow writes none in colour and OpenCV is under test."""

import struct
import zlib

import numpy as np
from PIL import Image


def png(pixels, orientation=1, key=None):
    def chunk(name, content):
        return (
            struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))
        )

    pixels = np.atleast_3d(pixels).astype(">u2")
    height, width, channels = pixels.shape
    exif = Image.Exif()
    exif[0x0112] = orientation
    return b"".join(
        [
            b"\x89PNG\r\n\x1a\n",
            chunk(b"IHDR", struct.pack(">IIBB3x", width, height, 16, (0, 4, 2, 6)[channels - 1])),
            chunk(b"eXIf", exif.tobytes()[6:]),
            chunk(b"tRNS", np.array(key, ">u2").tobytes()) if key else b"",
            chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))),
            chunk(b"IEND", b""),
        ]
    )


def tiff(pixels, orientation=1, tags=None):
    pixels = np.atleast_3d(pixels).astype("<u2")
    height, width, channels = pixels.shape
    layout = {
        256: width,
        257: height,
        258: 16,
        259: 1,
        273: 8,
        277: channels,
        278: height,
        279: pixels.nbytes,
    }
    tags = layout | {262: 1 if channels == 1 else 2, 274: orientation} | (tags or {})
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in sorted(tags.items()))
    header = b"II*\0" + struct.pack("<I", 8 + pixels.nbytes)
    return header + pixels.tobytes() + struct.pack("<H", len(tags)) + entries + bytes(4)


def ppm(pixels):
    return b"P6 %d %d 65535 " % pixels.shape[1::-1] + pixels.astype(">u2").tobytes()
