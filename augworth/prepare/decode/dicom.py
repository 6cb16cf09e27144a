"""Reading the picture in a DICOM file."""

from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from augworth.prepare.contents import UnreadableError
from augworth.prepare.decode.high_depth import HighDepthImage
from augworth.prepare.decode.levels import BYTE_LEVELS, PixelLevels

if TYPE_CHECKING:
    from pydicom import Dataset

PREAMBLE_BYTES = 128
SIGNATURE = b"DICM"


def is_dicom(stream: BinaryIO) -> bool:
    stream.seek(PREAMBLE_BYTES)
    return stream.read(len(SIGNATURE)) == SIGNATURE


def read_dicom(stream: BinaryIO) -> HighDepthImage:
    """The file's one frame, in its modality's units (Hounsfield for CT), with the window that it asks for."""
    import pydicom
    from pydicom.pixels import apply_color_lut, apply_modality_lut

    stream.seek(0)
    file = pydicom.dcmread(stream)
    pixels = _pixels(file)
    if file.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(pixels, file)[..., :3]
        window: PixelLevels | None = PixelLevels(0, np.iinfo(values.dtype).max)
    elif file.SamplesPerPixel > 1:
        values = pixels
        window = PixelLevels(0, 2**file.BitsStored - 1)
    else:
        values = apply_modality_lut(pixels, file)[..., None]
        window = _window(file) or (BYTE_LEVELS if values.dtype == np.uint8 else None)
    return HighDepthImage(values, inverted=file.PhotometricInterpretation == "MONOCHROME1", window=window)


def _pixels(file: "Dataset") -> np.ndarray:
    if "Rows" not in file:
        raise UnreadableError("it is a DICOM file without a picture, such as a report or an index")
    frames = int(file.get("NumberOfFrames") or 1)
    if frames > 1:
        raise UnreadableError(f"it is a DICOM file of {frames} frames; export those to train on as PNG files")
    try:
        return file.pixel_array
    except (RuntimeError, NotImplementedError):
        raise UnreadableError(
            f"it is DICOM compressed as {file.file_meta.TransferSyntaxUID.name}, which no installed decoder "
            "reads; run `pip install python-gdcm`, or export it as a 16-bit PNG"
        ) from None


def _window(file: "Dataset") -> PixelLevels | None:
    """The first of the file's display windows, by the standard's linear function."""
    centres, widths = file.get("WindowCenter"), file.get("WindowWidth")
    if centres is None or widths is None:
        return None
    centre, width = float(np.ravel(centres)[0]), float(np.ravel(widths)[0])
    if width <= 1:
        return None
    return PixelLevels(centre - width / 2, centre + width / 2 - 1)
