"""Sheets of paper that libmypaint 1.6 draws on, through ctypes."""

import ctypes
import functools
import itertools
import logging
import math
import os
import types
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_double, c_float, c_int, c_uint16, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.envs.painting.brush import Brush
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

LIBRARIES = ("libmypaint-1.5.so.1", "libmypaint.so.0")

_TILE, _ONE = 64, 2**15  # A tile's side, and a channel's full value.
_SECONDS = 0.1  # That a stroke takes.


class _TileRequest(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("x", "y", "readonly")),
        ("buffer", POINTER(c_uint16)),
        ("context", c_void_p),
        ("thread", c_int),
        ("level", c_int),
    )


_SIGNATURES: dict[str, tuple[Any, ...]] = {  # The result, and then the arguments.
    "fixed_tiled_surface_new": (c_void_p, c_int, c_int),
    "surface_unref": (None, c_void_p),
    "surface_begin_atomic": (None, c_void_p),
    "surface_end_atomic": (None, c_void_p, c_void_p),
    "tile_request_init": (None, POINTER(_TileRequest), c_int, c_int, c_int, c_int),
    "tiled_surface_tile_request_start": (None, c_void_p, POINTER(_TileRequest)),
    "tiled_surface_tile_request_end": (None, c_void_p, POINTER(_TileRequest)),
    "brush_new": (c_void_p,),
    "brush_unref": (None, c_void_p),
    "brush_from_defaults": (None, c_void_p),
    "brush_reset": (None, c_void_p),
    "brush_setting_from_cname": (c_int, c_char_p),
    "brush_input_from_cname": (c_int, c_char_p),
    "brush_set_base_value": (None, c_void_p, c_int, c_float),
    "brush_set_mapping_n": (None, c_void_p, c_int, c_int, c_int),
    "brush_set_mapping_point": (None, c_void_p, c_int, c_int, c_int, c_float, c_float),
    "brush_stroke_to": (c_int, c_void_p, c_void_p, *[c_float] * 5, c_double),
}


@functools.cache
def library() -> types.SimpleNamespace:
    """Returns libmypaint's functions, without their prefix."""
    conda = os.environ.get("CONDA_PREFIX")
    for name in (*LIBRARIES, *(Path(conda, "lib", name) for name in LIBRARIES if conda)):
        try:
            loaded = ctypes.CDLL(str(name))
        except OSError:
            continue
        functions = {}
        for function, (result, *arguments) in _SIGNATURES.items():
            functions[function] = ctypes.CFUNCTYPE(result, *arguments)(
                (f"mypaint_{function}", loaded)
            )
        return types.SimpleNamespace(**functions)
    raise InputError("Painting needs libmypaint. Run `apt install libmypaint-1.5-1`.")


def known(brush: Brush) -> Brush:
    """Returns the brush without the settings and inputs of later versions, and warns of those."""
    mypaint = library()
    kept = {}
    unknown = []
    for name, setting in brush.items():
        if mypaint.brush_setting_from_cname(name.encode(errors="replace")) < 0:
            unknown.append(name)
            continue
        curves = {
            k: v
            for k, v in setting.curves.items()
            if mypaint.brush_input_from_cname(k.encode(errors="replace")) >= 0
        }
        kept[name], unknown = (
            setting._replace(curves=curves),
            [*unknown, *setting.curves.keys() - curves.keys()],
        )
    if unknown:
        _log.warning("libmypaint passes over the brush's %s.", ", ".join(sorted(set(unknown))[:10]))
    return kept


class Sheet:
    """A surface with a brush of its own. Only one thread may use it at a time."""

    def __init__(self, side: int, brush: Brush) -> None:
        mypaint = self._mypaint = library()
        self._side = side
        self._settings = brush
        self._brush = 0
        self._free_brush: Callable[[], object] = lambda: None
        self._surface = mypaint.fixed_tiled_surface_new(side, side)
        weakref.finalize(self, mypaint.surface_unref, self._surface).atexit = False
        count = math.ceil(side / _TILE)
        # This kind of surface keeps each tile in one place for good.
        self._tiles = [[self._tile(x, y) for x in range(count)] for y in range(count)]

    def clear(self, x: float, y: float) -> None:
        """Clears the canvas and puts a new brush at this point, so that its chance repeats."""
        for tile in itertools.chain(*self._tiles):
            tile[:] = _ONE
        self._free_brush()
        self._brush = self._new_brush()
        self._free_brush = freeing = weakref.finalize(self, self._mypaint.brush_unref, self._brush)
        freeing.atexit = False
        self.move(x, y, down=False)

    def move(self, x: float, y: float, down: bool) -> None:
        mypaint = self._mypaint
        if not down:
            mypaint.brush_reset(self._brush)
        mypaint.surface_begin_atomic(self._surface)
        mypaint.brush_stroke_to(self._brush, self._surface, x, y, float(down), 0, 0, _SECONDS)
        mypaint.surface_end_atomic(self._surface, None)

    def ink(self) -> np.ndarray:
        """Returns the `[S, S]` ink from 0 to 1.

        Alpha is premultiplied, and what is erased is white.
        """
        rows = [
            np.hstack([np.subtract(t[..., 3], t[..., 1], dtype=np.float32) for t in row])
            for row in self._tiles
        ]
        return np.vstack(rows)[: self._side, : self._side] / _ONE

    def _tile(self, x: int, y: int) -> np.ndarray:
        request = _TileRequest()
        self._mypaint.tile_request_init(request, 0, x, y, False)
        self._mypaint.tiled_surface_tile_request_start(self._surface, request)
        pixels = np.ctypeslib.as_array(request.buffer, (_TILE, _TILE, 4))
        self._mypaint.tiled_surface_tile_request_end(self._surface, request)
        return pixels

    def _new_brush(self) -> int:
        mypaint = self._mypaint
        mypaint.brush_from_defaults(brush := mypaint.brush_new())
        for name, (base, curves) in self._settings.items():
            setting = mypaint.brush_setting_from_cname(name.encode())
            mypaint.brush_set_base_value(brush, setting, base)
            # The defaults have one curve, which a brush may leave out.
            for source in dict.fromkeys(["pressure", *curves]):
                which = mypaint.brush_input_from_cname(source.encode())
                mypaint.brush_set_mapping_n(
                    brush, setting, which, len(points := curves.get(source, ()))
                )
                for index, (x, y) in enumerate(points):
                    mypaint.brush_set_mapping_point(brush, setting, which, index, x, y)
        return brush
