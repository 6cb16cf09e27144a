"""Numba's set-up for the CPU renderer's loops, and the instructions that it has no words for.

Offsets count elements of a contiguous array, and nothing checks them.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from augworth.draw import uniforms

MIRRORED_PIXELS = 16
WINDOW = 32
_LINE_BYTES = 64
_AHEAD_BYTES = 8192

# Numba renews its cache when a kernel's own file changes, but not when one that it calls into does.
_SOURCES = hashlib.sha256(
    b"".join(Path(file).read_bytes() for file in (__file__, uniforms.__file__))
).hexdigest()[:12]


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled on first use, and cached in the user's cache folder, never in the installed package."""
    chosen = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(chosen or platformdirs.user_cache_dir("augworth"), _SOURCES))
    try:
        # No fastmath: a pixel must not round differently in a vector lane and in a loop's tail.
        return numba.njit(function, cache=True, nogil=True, error_model="numpy")
    finally:
        numba.config.CACHE_DIR = chosen


inline: Any = numba.njit(inline="always")


def _pointer(context: Any, builder: Any, array_type: Any, place: Any, to: Any) -> Any:
    array, offset = place
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), to.as_pointer())


@intrinsic
def copy(typing: Any, source: Any, start: Any, target: Any, landing: Any, count: Any) -> Any:
    """memcpy, which Numba's slice assignment is many times slower than."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        origin = _pointer(context, builder, source, arguments[:2], ir.IntType(8))
        destination = _pointer(context, builder, target, arguments[2:4], ir.IntType(8))
        cgutils.raw_memcpy(builder, destination, origin, arguments[4], source.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return numba.void(source, numba.int64, target, numba.int64, numba.int64), generate


@intrinsic
def read_ahead(typing: Any, array: Any, offset: Any) -> Any:
    """Ask for what lies some rows on, into the second cache level: the first can await too few lines."""
    byte, word = ir.IntType(8), ir.IntType(32)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = builder.gep(_pointer(context, builder, array, arguments, byte), [word(_AHEAD_BYTES)])
        kind = ir.FunctionType(ir.VoidType(), [place.type, word, word, word])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [place, word(0), word(2), word(1)])
        return context.get_dummy_value()

    return numba.void(array, numba.int64), generate


@intrinsic
def _copy_line(typing: Any, source: Any, start: Any, target: Any, landing: Any) -> Any:
    line = ir.VectorType(ir.IntType(8), _LINE_BYTES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        content = builder.load(_pointer(context, builder, source, arguments[:2], line), align=1)
        builder.store(content, _pointer(context, builder, target, arguments[2:], line), align=1)
        return context.get_dummy_value()

    return numba.void(source, numba.int64, target, numba.int64), generate


@inline
def copy_row(source: Any, start: int, target: Any, landing: int, count: int) -> None:
    """`copy` for a row among many, where memcpy would wait for memory anew at each."""
    line = _LINE_BYTES // source.itemsize
    if count < line:
        copy(source, start, target, landing, count)
    else:
        for at in range(0, count - line, line):
            read_ahead(source, start + at)
            _copy_line(source, start + at, target, landing + at)
        read_ahead(source, start + count - line)
        _copy_line(source, start + count - line, target, landing + count - line)


@intrinsic
def eight_bytes(typing: Any, array: Any, offset: Any) -> Any:
    """Two neighbouring pixels in one load."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, arguments, ir.IntType(64)), align=1)

    return numba.uint64(array, numba.uint64), generate


@intrinsic
def pick(typing: Any, source: Any, start: Any, order: Any, first: Any, target: Any, landing: Any) -> Any:
    """`WINDOW` bytes, each from within the `WINDOW` at `start`. LLVM makes one shuffle of the loop."""
    run = ir.VectorType(ir.IntType(8), WINDOW)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        window = builder.load(_pointer(context, builder, source, arguments[:2], run), align=1)
        places = builder.load(_pointer(context, builder, order, arguments[2:4], run), align=1)
        picked = ir.Constant(run, ir.Undefined)
        for lane in map(ir.IntType(32), range(WINDOW)):
            byte = builder.extract_element(window, builder.extract_element(places, lane))
            picked = builder.insert_element(picked, byte, lane)
        builder.store(picked, _pointer(context, builder, target, arguments[4:], run), align=1)
        return context.get_dummy_value()

    return numba.void(source, numba.int64, order, numba.int64, target, numba.int64), generate


@intrinsic
def mirror_rgb(typing: Any, source: Any, start: Any, target: Any, landing: Any) -> Any:
    """Copy `MIRRORED_PIXELS` RGB pixels in reverse order, as one shuffle."""
    order = [3 * pixel + channel for pixel in reversed(range(MIRRORED_PIXELS)) for channel in range(3)]
    run = ir.VectorType(ir.IntType(8), len(order))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pixels = builder.load(_pointer(context, builder, source, arguments[:2], run), align=1)
        mirrored = builder.shuffle_vector(
            pixels, pixels, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
        )
        builder.store(mirrored, _pointer(context, builder, target, arguments[2:], run), align=1)
        return context.get_dummy_value()

    return numba.void(source, numba.int64, target, numba.int64), generate
