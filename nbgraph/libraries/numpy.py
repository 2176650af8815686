"""NumPy: arrays go out of band and a view is stored as a place in another; its options; its global generator."""

import ctypes
import io
import itertools
import mmap
import operator
import pickle
import sys
from functools import lru_cache
from pickle import PickleBuffer
from typing import Any

from nbgraph.libraries._array_memory import Array, ArrayMemory, Detached, overlaps_among
from nbgraph.library import Library, Words
from nbgraph.resources.generators import Entropy, Generator
from nbgraph.resources.key import Versioned
from nbgraph.tracing.context import asked_by_user
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches
from nbgraph.values import rebuild
from nbgraph.values.constructors import constructor
from nbgraph.values.digests import digest_bytes
from nbgraph.values.encoding import Encoder, checksum
from nbgraph.values.mutability import ATOMS
from nbgraph.values.saved import INLINE
from nbgraph.values.version import BlobMap
from nbgraph.values.walk import TooBig, Walk

library = Library(
    "numpy",
    words=Words(
        sets_state={".seed"},
        may_set_state={"seed", ".set_printoptions", ".seterr"},
        draws={".random"},
        parses_dates={"datetime64"},
        computes={"arange", "array", "linspace", "ones", "zeros", "astype", "copy", "mean", "median", "std", "unique"},
    ),
    unchanging=(":generic", ":dtype"),
    has_shapes=True,
    is_understood=True,
    unfollowed="seterrcall|setbufsize|set_bit_generator|ctypeslib",
    format_1_module="nbgraph.values.libraries.arrays",
)


@constructor("numpy_array")
def array(data: Any, dtype: Any, shape: tuple[int, ...], order: Any, writeable: bool) -> Array:
    import numpy as np

    if isinstance(data, list):
        made: Array = np.fromiter(data, object, len(data)).reshape(shape, order=order)
    elif isinstance(data, tuple):
        made = np.stack([np.frombuffer(row, dtype) for row in data])
    else:
        made = np.ndarray(shape, dtype, data, order=order)
        made = made.copy(order) if made.nbytes < INLINE else made  # So that it owns its memory, as most do.
    made.flags.writeable = writeable
    return made


@constructor("numpy_array_of_atoms")
def array_of_atoms(pickled: Any, nans: Any, repeats: bool, *layout: Any) -> Array:
    import numpy as np

    items = pickle.loads(pickled)
    if repeats:
        texts: dict[str, str] = {}
        items = [texts.setdefault(item, item) if type(item) is str else item for item in items]
    for index in np.frombuffer(nans, "i8").tolist():
        items[index] = np.nan
    return array(items, np.dtype(object), *layout)


def _flat(atoms: list[Any]) -> tuple[Any, ...]:
    """A column of text, pickled without a memo: several times faster, and the same whichever strings are one."""
    import numpy as np

    pickler = pickle.Pickler(file := io.BytesIO(), 5)
    pickler.fast = True
    pickler.dump(atoms)
    nans = np.flatnonzero(np.fromiter(map(operator.is_, atoms, itertools.repeat(np.nan)), bool, len(atoms)))
    return PickleBuffer(file.getbuffer()), PickleBuffer(nans.astype("i8").data), len(set(atoms[:1000])) < 900


@constructor("numpy_subclass")
def subclass(plain: Array, cls: type[Array]) -> Array:
    return plain.view(cls)


def _contents(plain: Array, walk: Walk) -> Any:
    if plain.nbytes > (walk.limit if plain.dtype.hasobject else walk.array_limit):
        raise TooBig
    root: Any = plain
    while (below := root.obj if isinstance(root, memoryview) else getattr(root, "base", None)) is not None:
        root = below
    walk.roots.add(id(root))
    if isinstance(root, mmap.mmap) and not isinstance(root, BlobMap):
        return walk.give_up(plain, outside=plain.flags.writeable and getattr(plain, "mode", "") != "c")
    flags = plain.flags
    order: Any = "F" if flags.f_contiguous and not flags.c_contiguous else "C"
    if not flags.forc and plain.size > max(plain.shape) and abs(plain.strides[0]) < abs(plain.strides[-1]):
        order = "F"
    if plain.dtype == object:
        data: Any = plain.ravel(order).tolist()
        if len(data) > 1000 and set(map(type, data)) <= ATOMS:
            return array_of_atoms, (*_flat(data), plain.shape, order, flags.writeable)
    elif plain.dtype.hasobject or not plain.nbytes or type(plain.dtype).__module__ != "numpy.dtypes":
        return plain.__reduce__()
    elif plain.dtype.names and (mask := _mask_of_fields(plain.dtype)) is not None and walk.digesting():
        data = digest_bytes(plain.ravel(order).view("u1").reshape(-1, plain.itemsize) & mask)
    elif isinstance(walk.memory, ArrayMemory) and id(plain) in walk.memory.by_row:
        data = tuple(PickleBuffer(row.view("u1")) for row in plain)
    else:
        data = PickleBuffer(plain.ravel(order).view("u1"))
    return array, (data, plain.dtype, plain.shape, order, flags.writeable)


@lru_cache(64)
def _mask_of_fields(dtype: Any) -> Any:
    """None if a record has no padding. That holds whatever was in the memory before, as in a decision tree's nodes."""
    mask = sys.modules["numpy"].zeros(dtype.itemsize, "u1")
    for field, offset, *_ in dtype.fields.values():
        mask[offset : offset + field.itemsize] = 255
    return None if mask.all() else mask


@library.reduces("ndarray")
def reduce_array(value: Array, walk: Walk) -> Any:
    import numpy as np

    cls = type(value)
    if cls is np.ndarray:
        if walk.aggregates and value.nbytes < 512 and value.base is None:
            return None
        if value.nbytes and not (walk.canonical and value.dtype.names):  # Such a one is reduced twice.
            ArrayMemory.of(walk).arrays.append(value)
        return _contents(value, walk)
    if isinstance(value, np.memmap) and value.filename:
        return walk.give_up(value, outside=value.mode in ("r+", "w+"))
    state = dict(getattr(value, "__dict__", {}))
    as_it_is = subclass, (np.ndarray.view(value, np.ndarray), cls), state, None, None, rebuild.set_attributes
    has_a_way = getattr(cls, "__reduce__", None) is not np.ndarray.__reduce__ and cls is not np.ma.MaskedArray
    return walk.standard(value, as_it_is) if has_a_way else as_it_is


@library.reduces("nbgraph.Detached")
def reduce_detached(detached: Detached, walk: Walk) -> Any:
    if detached.array.nbytes and not walk.canonical:
        ArrayMemory.of(walk).detached.append(detached)
    return _contents(detached.array, walk)


WIDEST = {"b": "|b1", "i": "<i8", "u": "<i8", "f": "<f8", "c": "<c16"}


@library.encodes("ndarray")
def encode_array(value: Array, encoder: Encoder) -> Any:
    """Its numbers, whatever their width, byte order and unit of time."""
    import numpy as np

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


@library.encodes("generic")
def encode_scalar(value: Any, encoder: Encoder) -> Any:
    import numpy as np

    if isinstance(item := value.item(), np.generic):
        return float(value)  # A long double has no counterpart.
    return encode_array(np.array([value]), encoder) if value.dtype.kind in "Mm" else encoder.encode(item)


@library.encodes("ufunc", "_ArrayFunctionDispatcher")
def encode_function(function: Any, encoder: Encoder) -> Any:
    return ["named", function.__name__]


class NumpyOptions(Versioned):
    """`print` is read by what formats an array, and `errors` by whatever uses NumPy."""

    prefix = module = "numpy"
    is_per_thread = True
    read_by_users = ("errors",)

    @classmethod
    def describe(cls, name: str) -> str:
        return "NumPy's print options" if name == "print" else "NumPy's handling of errors"

    def watch(self, module: Any, patches: Patches) -> None:
        self._defaults = {name: self.get(name) for name in ("print", "errors")}
        printing = sys.modules.get("numpy._core.arrayprint") or sys.modules["numpy.core.arrayprint"]
        # Every function that formats an array, or sets how, passes through this one.
        patches.spy(printing, "_make_options_dict", lambda seen, *_: seen.read_state(self.key("print")))

    def altered(self) -> dict[str, Any]:
        return {name: now for name, default in self._defaults.items() if (now := self.get(name)) != default}

    def get(self, name: str) -> Any:
        numpy = sys.modules["numpy"]
        return numpy.get_printoptions() if name == "print" else numpy.geterr()

    def put(self, name: str, value: dict[str, Any]) -> None:
        import numpy as np

        np.set_printoptions(**value) if name == "print" else np.seterr(**value)

    def reset(self, name: str) -> None:
        self.put(name, self._defaults[name])


class NumpyGenerator(Generator):
    modules, functions = ("numpy.random",), ("seed", "get_state", "set_state")

    def get(self) -> Any:
        state = self.get_native()
        return state[0], state[1].tobytes(), *state[2:]

    def put(self, state: Any) -> None:
        self.put_native((state[0], sys.modules["numpy"].frombuffer(state[1], "u4"), *state[2:]))

    def mark(self) -> Any:
        """`get_state` copies word by word, and takes longer than all else that is done for a small node."""
        bits = self.module.get_bit_generator()
        if type(bits) is not self.module.MT19937:
            return bits.state
        return ctypes.string_at(bits.ctypes.state_address, 625 * 4)


def _address_of(buffer: Any) -> tuple[int, int]:
    flat = sys.modules["numpy"].frombuffer(buffer, "u1")
    return flat.__array_interface__["data"][0], flat.size


def _nan() -> float:
    import numpy as np

    return np.nan


def _refill(old: Any, new: Any) -> bool:
    if fits := type(old).__name__ == "ndarray" and old.shape == new.shape and old.flags.writeable:
        old[...] = new
    return bool(fits)


def _can_refill(old: Any, new: Any, _: object) -> bool:
    is_plain = type(old) is type(new) is sys.modules["numpy"].ndarray
    return is_plain and (old.shape, old.dtype) == (new.shape, new.dtype) and old.flags.writeable


@library.on_import("numpy.random")
def watch_seeds(random: Any, patches: Patches) -> None:
    patches.spy(random, "default_rng", _makes_generator)


def _makes_generator(seen: Observation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if all(seed is None for seed in (*args, *kwargs.values())) and asked_by_user():
        seen.read_state(Entropy.key())


library.generator, library.address_of, library.nan = NumpyGenerator, _address_of, _nan
library.refill, library.can_refill, library.overlaps_among = _refill, _can_refill, overlaps_among


def unequal(old: Array, new: Array) -> tuple[int, int] | None:
    """Two gaps are equal."""
    np = sys.modules["numpy"]
    if not isinstance(old, np.ndarray):
        return None
    if old.shape != new.shape:
        return 0, 0
    if object in (old.dtype, new.dtype) or not (
        old.dtype == new.dtype or {old.dtype.kind, new.dtype.kind} <= {*"biuf"}
    ):
        pairs = zip(old.ravel().tolist(), new.ravel().tolist(), strict=True)
        return sum(not _are_equal(*pair) for pair in pairs), old.size
    return int(((old != new) & ((old == old) | (new == new))).sum()), old.size


def _are_equal(one: Any, other: Any) -> bool:
    if hasattr(one, "shape") or hasattr(other, "shape"):
        return bool(sys.modules["numpy"].array_equal(one, other))
    return bool(one == other or (one != one and other != other))


library.unequal = unequal
