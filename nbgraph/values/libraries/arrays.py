"""NumPy arrays: their memory goes out of band, and a view is stored as a place in another array."""

import io
import itertools
import mmap
import operator
import pickle
from pickle import PickleBuffer
from typing import Any

import numpy as np

from nbgraph.values import rebuild
from nbgraph.values.constructors import constructor
from nbgraph.values.encoding import Encoder, checksum, encodes
from nbgraph.values.passes import ATOMS
from nbgraph.values.saved import INLINE
from nbgraph.values.version import BlobMap
from nbgraph.values.walk import TooBig, Walk, handles

Array = np.ndarray[Any, Any]


class Detached:
    """Pickles as its array, but is shared with nothing: for arrays that copy-on-write keeps apart."""

    __slots__ = ("array",)

    def __init__(self, array: Array) -> None:
        self.array = array


@constructor("numpy_array")
def array(data: Any, dtype: np.dtype[Any], shape: tuple[int, ...], order: Any, writeable: bool) -> Array:
    if isinstance(data, list):
        made: Array = np.fromiter(data, object, len(data)).reshape(shape, order=order)
    else:
        made = np.ndarray(shape, dtype, data, order=order)
        made = made.copy(order) if made.nbytes < INLINE else made  # So that it owns its memory, as most do.
    made.flags.writeable = writeable
    return made


@constructor("numpy_array_of_atoms")
def array_of_atoms(pickled: Any, nans: Any, repeats: bool, *layout: Any) -> Array:
    items = pickle.loads(pickled)
    if repeats:
        texts: dict[str, str] = {}
        items = [texts.setdefault(item, item) if type(item) is str else item for item in items]
    for index in np.frombuffer(nans, "i8").tolist():
        items[index] = np.nan
    return array(items, np.dtype(object), *layout)


def _flat(atoms: list[Any]) -> tuple[Any, ...]:
    """A column of text, pickled without a memo: several times faster, and the same whichever strings are one."""
    pickler = pickle.Pickler(file := io.BytesIO(), 5)
    pickler.fast = True
    pickler.dump(atoms)
    nans = np.flatnonzero(np.fromiter(map(operator.is_, atoms, itertools.repeat(np.nan)), bool, len(atoms)))
    return PickleBuffer(file.getbuffer()), PickleBuffer(nans.astype("i8").data), len(set(atoms[:1000])) < 900


@constructor("numpy_view")
def view(base: Array, offset: int, dtype: Any, shape: Any, strides: Any, writeable: bool) -> Array:
    if dtype.hasobject:
        first = base.ravel("K")[offset // base.itemsize :]
        made: Array = np.lib.stride_tricks.as_strided(first, shape, strides)
    else:
        made = np.ndarray(shape, dtype, base.ravel("K").view("u1"), offset, strides)
    made.flags.writeable = writeable
    return made


@constructor("numpy_subclass")
def subclass(plain: Array, cls: type[Array]) -> Array:
    return plain.view(cls)


def bounds(of: Array) -> tuple[int, int]:
    low = high = of.__array_interface__["data"][0]
    for length, stride in zip(of.shape, of.strides, strict=True):
        low, high = (low + (length - 1) * stride, high) if stride < 0 else (low, high + (length - 1) * stride)
    return low, high + of.itemsize


def reduce_as_view(part: Array, base: Array) -> Any:
    offset = part.__array_interface__["data"][0] - base.__array_interface__["data"][0]
    return view, (base, offset, part.dtype, part.shape, part.strides, part.flags.writeable)


def can_hold(base: Array, part: Array) -> bool:
    """Whether `part`, which lies within the bounds of `base`, can be rebuilt as a view of it."""
    same_kind = base.dtype == part.dtype or not (base.dtype.hasobject or part.dtype.hasobject)
    return bool(base.flags.forc and same_kind and (base.flags.writeable or not part.flags.writeable))


def overlap(first: Array, second: Array) -> bool:
    try:
        return bool(np.shares_memory(first, second, max_work=10_000))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _contents(plain: Array, walk: Walk) -> Any:
    if plain.nbytes > walk.limit * (1 if plain.dtype.hasobject else 16):
        raise TooBig
    root: Any = plain
    while (below := root.obj if isinstance(root, memoryview) else getattr(root, "base", None)) is not None:
        root = below
    walk.roots.add(id(root))
    if isinstance(root, mmap.mmap) and not isinstance(root, BlobMap):
        return walk.give_up(plain, outside=plain.flags.writeable and getattr(plain, "mode", "") != "c")
    flags = plain.flags
    order: Any = "F" if flags.f_contiguous and not flags.c_contiguous else "C"
    if not flags.forc and plain.ndim > 1 and abs(plain.strides[0]) < abs(plain.strides[-1]):
        order = "F"
    if plain.dtype == object:
        data: Any = plain.ravel(order).tolist()
        if len(data) > 1000 and set(map(type, data)) <= ATOMS:
            return array_of_atoms, (*_flat(data), plain.shape, order, flags.writeable)
    elif plain.dtype.hasobject or not plain.nbytes or type(plain.dtype).__module__ != "numpy.dtypes":
        return plain.__reduce__()
    else:
        data = PickleBuffer(plain.ravel(order).view("u1"))  # type: ignore[arg-type]
    return array, (data, plain.dtype, plain.shape, order, flags.writeable)


@handles("numpy.ndarray")
def reduce_array(value: Array, walk: Walk) -> Any:
    cls = type(value)
    if cls is np.ndarray:
        if walk.figures and value.nbytes < 512 and value.base is None:
            return None
        if value.nbytes:
            walk.arrays.append(value)
        return _contents(value, walk)
    if isinstance(value, np.memmap) and value.filename:
        return walk.give_up(value, outside=value.mode in ("r+", "w+"))
    if cls.__reduce__ is not np.ndarray.__reduce__ and cls is not np.ma.MaskedArray:
        return walk.standard(value)
    state = dict(getattr(value, "__dict__", {}))
    return subclass, (np.ndarray.view(value, np.ndarray), cls), state, None, None, rebuild.set_attributes


@handles("nbgraph.Detached")
def reduce_detached(detached: Detached, walk: Walk) -> Any:
    walk.detached += [] if walk.canonical or not detached.array.nbytes else [detached]
    return _contents(detached.array, walk)


WIDEST = {"b": "|b1", "i": "<i8", "u": "<i8", "f": "<f8", "c": "<c16"}


@encodes("numpy.ndarray")
def encode_array(value: Array, encoder: Encoder) -> Any:
    """Its numbers, whatever their width, byte order and unit of time."""
    kind, shape = value.dtype.kind, list(value.shape)
    if isinstance(value, np.ma.MaskedArray) or kind not in "biufcMm":
        return ["array", shape, encoder.each(value.ravel().tolist())]
    if kind in "Mm":
        seconds = value.astype(f"{kind}8[s]")
        rest = (value - seconds).astype("m8[ns]")
        return ["times" if kind == "M" else "durations", encoder.each([seconds.astype("i8"), rest.astype("i8")])]
    wide = np.asarray(value).astype(WIDEST[kind], order="C")
    if kind == "f":
        wide[np.isnan(wide)] = np.nan  # Processors differ in its sign.
    return ["array", shape, WIDEST[kind][1], checksum(wide.reshape(-1).view("u1"))]


@encodes("numpy.generic")
def encode_scalar(value: Any, encoder: Encoder) -> Any:
    if isinstance(item := value.item(), np.generic):
        return float(value)  # A long double has no counterpart.
    return encode_array(np.array([value]), encoder) if value.dtype.kind in "Mm" else encoder.encode(item)


@encodes("numpy.ufunc", "numpy._ArrayFunctionDispatcher")
def encode_function(function: Any, encoder: Encoder) -> Any:
    return ["named", function.__name__]
