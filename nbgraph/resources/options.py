"""Libraries' global options: pandas' one by one, and the others' as a whole."""

import copy
import importlib
import sys
import warnings
from types import ModuleType
from typing import Any

from nbgraph.resources.observation import current
from nbgraph.resources.patches import Patches, hidden
from nbgraph.resources.process import Single


class _Group(dict[str, Any]):
    """One level of pandas' nested options, which reports each option that is used."""

    prefix = ""

    @hidden
    def __getitem__(self, name: str) -> Any:
        value = dict.__getitem__(self, name)
        if type(value) is not _Group and (seen := current()):
            seen.read_state(self.prefix + name)
        return value

    @hidden
    def __setitem__(self, name: str, value: Any) -> None:
        if seen := current():
            seen.assign_state(self.prefix + name)
        dict.__setitem__(self, name, value)
        PandasOptions.touched.add(self.prefix.removeprefix("pandas:") + name)


class PandasOptions:
    touched: set[str] = set()  # noqa: RUF012

    def __init__(self, patches: Patches) -> None:
        self._patches = patches
        self._config: Any = None
        patches.when_imported("pandas", self._watch)

    def _watch(self, pandas: ModuleType) -> None:
        self._config = sys.modules["pandas._config.config"]
        self.touched.update(self._config._registered_options)
        self._convert(self._config._global_config, "pandas:")
        self._patches.on_undo(lambda: self._convert(self._config._global_config, None))

    def _convert(self, level: dict[str, Any], prefix: str | None) -> None:
        for name, value in dict.items(level):
            if isinstance(value, dict):
                group: Any = _Group(value) if prefix else dict(dict.items(value))
                if prefix:
                    group.prefix = f"{prefix}{name}."
                self._convert(group, prefix and group.prefix)
                dict.__setitem__(level, name, group)

    def altered(self) -> dict[str, Any]:
        if not self.touched or self._config is None:
            return {}
        known = self._config._registered_options
        found = {n: v for n in self.touched if n in known and (v := self.get(n)) != known[n].defval}
        self.touched.intersection_update(found)
        return found

    def get(self, name: str) -> Any:
        value = self._config._global_config
        for part in name.split("."):
            value = dict.__getitem__(value, part)
        return value

    def put(self, name: str, value: Any) -> None:
        with warnings.catch_warnings(action="ignore"):
            importlib.import_module("pandas").set_option(name, value)

    def reset(self, name: str) -> None:
        self.put(name, self._config._registered_options[name].defval)

    def describe(self, name: str) -> str:
        return f"pandas' option {name}"


class NumpyOptions:
    """`print` is read by what formats an array, and `errors` by whatever uses NumPy."""

    def __init__(self, patches: Patches) -> None:
        self._patches = patches
        self._defaults: dict[str, Any] = {}
        patches.when_imported("numpy", self._watch)

    def _watch(self, numpy: ModuleType) -> None:
        self._defaults = {name: self.get(name) for name in ("print", "errors")}
        printing = sys.modules.get("numpy._core.arrayprint") or sys.modules["numpy.core.arrayprint"]
        # Every function that formats an array, or sets how, passes through this one.
        self._patches.spy(printing, "_make_options_dict", lambda seen, *_: seen.read_state("numpy:print"))

    def altered(self) -> dict[str, Any]:
        return {name: now for name, default in self._defaults.items() if (now := self.get(name)) != default}

    def get(self, name: str) -> dict[str, Any]:
        numpy = sys.modules["numpy"]
        return numpy.get_printoptions() if name == "print" else numpy.geterr()  # type: ignore[no-any-return]

    def put(self, name: str, value: dict[str, Any]) -> None:
        numpy = importlib.import_module("numpy")
        (numpy.set_printoptions if name == "print" else numpy.seterr)(**value)

    def reset(self, name: str) -> None:
        self.put(name, self._defaults[name])

    def describe(self, name: str) -> str:
        return "NumPy's print options" if name == "print" else "NumPy's handling of errors"


class LearningOptions(Single):
    description = "scikit-learn's configuration"

    def __init__(self, patches: Patches) -> None:
        self._get: Any = lambda: None
        patches.when_imported("sklearn", self._watch)

    def _watch(self, sklearn: ModuleType) -> None:
        self._get, self.default = sklearn.get_config, sklearn.get_config()

    def get(self, name: str = "") -> Any:
        return self._get()

    def put(self, name: str, value: dict[str, Any]) -> None:
        importlib.import_module("sklearn").set_config(**value)


class PlotStyle(Single):
    """`rcParams`, and the one-letter colours that seaborn redefines."""

    description = "matplotlib's rcParams"
    OF_THE_SESSION = ("backend", "backend_fallback", "interactive")

    def __init__(self, patches: Patches) -> None:
        self.default = {}
        self._patches = patches
        self._is_armed = False
        self._base: dict[str, Any] = {}
        self._last: tuple[dict[str, Any], dict[str, Any]] = {}, {}
        patches.when_imported("matplotlib", self._watch)

    def _watch(self, matplotlib: Any) -> None:
        self._params = matplotlib.rcParams
        self._colours = matplotlib.colors.get_named_colors_mapping()
        self._base = copy.deepcopy(dict(dict.items(matplotlib.rcParamsOrig)) | self._letters())
        self._originals = {name: vars(matplotlib.RcParams)[name] for name in ("__getitem__", "__setitem__")}
        self._patches.on_undo(self._disarm)
        self.arm()

    def arm(self) -> None:
        """Report the next use, and then get out of the way: drawing a figure makes thousands."""
        if self._base and not self._is_armed:
            self._is_armed = True
            for name, original in self._originals.items():
                setattr(type(self._params), name, self._trap(original))

    def _trap(self, original: Any) -> Any:
        def trap(*args: Any) -> Any:
            if seen := current():
                seen.state.add("matplotlib:")
                self._disarm()
            return original(*args)

        return hidden(trap)

    def _disarm(self) -> None:
        self._is_armed = False
        for name, original in self._originals.items():
            setattr(type(self._params), name, original)

    def _letters(self) -> dict[str, Any]:
        return {letter: self._colours[letter] for letter in "bgrcmyk"}

    def get(self, name: str = "") -> dict[str, Any]:
        if not self._base:
            return {}
        now = dict(dict.items(self._params)) | self._letters()
        if not _equal(now, self._last[0]):
            changed = {k: v for k, v in now.items() if not _equal(v, self._base.get(k))}
            self._last = copy.deepcopy((now, {k: v for k, v in changed.items() if k not in self.OF_THE_SESSION}))
        return self._last[1]

    def put(self, name: str, value: dict[str, Any]) -> None:
        importlib.import_module("matplotlib")
        for key, setting in ({key: self._base[key] for key in self.get()} | value).items():
            if len(key) == 1:
                self._colours[key] = setting
            else:
                dict.__setitem__(self._params, key, copy.deepcopy(setting))


def has_open_figures() -> bool:
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    return bool(helpers and helpers.Gcf.figs)


def _equal(first: Any, second: Any) -> bool:
    try:
        return bool(first == second)
    except ValueError:
        return repr(first) == repr(second)
