"""--compare NAME=SOURCE: a checkpoint, a function or a folder of saved results, as a method."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import Parameter, Signature, signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

import hifi
import m3sr
from freqcore import InputError, Method, NotApplicable
from freqcore.bundled import bundled
from freqcore.methods import MethodTable

TABLES = {"mri": hifi.METHODS, "spectral": m3sr.METHODS}

_LIBRARIES = {"mri": hifi, "spectral": m3sr}
_EXAMPLES = {
    "mri": [bundled("assets") / "mri"],
    "spectral": [bundled("assets") / name for name in ("photos", "scenes")],
}
_NAME = re.compile(r"[^\W_][\w.+-]{0,39}")
_TAKEN = ("reference", "kspace", "filled", "tools", "truth", "none")  # By the page's other panels.
_KEYWORDS = {"noise", "maps", "calibration", "noise_scan", "device", "camera"}
_INPUTS = {"mri": "k-space and a mask", "spectral": "a photo"}


class MethodFailed(NotApplicable):
    """Someone's function raised an error, or returned nonsense. Other methods can go on."""


@dataclass(frozen=True)
class Saved:
    """Stands for whatever made a folder of results, which are found by the input's name."""

    folder: Path

    def __call__(self, *_: Any) -> Any:
        raise NotApplicable("This method is a folder of saved results, so it cannot be run.")


@dataclass(frozen=True)
class Guarded:
    """Someone's function, which gets copies of its inputs and can fail alone."""

    name: str
    function: Callable[..., Any]

    @property
    def __signature__(self) -> Signature:
        return signature(self.function)

    def __call__(self, first: Any, *rest: Any, **options: Any) -> Any:
        # An acquisition is always (coils, H, W), but one coil is better known as (H, W).
        one_coil = bool(rest) and first.shape[:-2] == (1,)
        shape = first.shape[-2:] if rest else (*first.shape[:2], len(m3sr.WAVELENGTHS))
        inputs = [np.array(x) for x in (first[0] if one_coil else first, *rest)]
        options = {k: x.copy() if isinstance(x, np.ndarray) else x for k, x in options.items()}
        try:
            result = self.function(*inputs, **options)
            result = np.asarray(result.detach().cpu() if hasattr(result, "detach") else result)
        except (Exception, SystemExit) as error:
            raise MethodFailed(f"{self.name} failed: {type(error).__name__}: {error}") from error
        if result.shape not in (shape, (1, *shape)) or result.dtype.kind not in "fc"[: len(inputs)]:
            raise MethodFailed(
                f"{self.name} must return floats of shape {shape}, "
                f"not {result.dtype} of shape {result.shape}."
            )
        if not np.isfinite(result).all():
            raise MethodFailed(f"{self.name} returned NaN or infinite values.")
        return result.reshape(shape)


def compared(given: Sequence[str], problem: str) -> list[Method]:
    """The methods that a command's --compare names. A name alone is one of the table's."""
    table = MethodTable(*TABLES[problem].values())
    for text in given:
        if text not in table:
            table.add(_method(*_parsed(text), [problem])[problem])
    return [table.choose(name) for name in dict.fromkeys(x.partition("=")[0] for x in given)]


def join_tables(given: Sequence[str]) -> None:
    """For the page, which serves both problems: each method joins the tables that it fits."""
    for text in given:
        name, source = _parsed(text)
        problems = list(TABLES)
        if (folder := Path(source).expanduser()).is_dir():
            problems = [x for x in TABLES if _stems(folder) & _stems(*_EXAMPLES[x])]
        if not problems:
            raise InputError(
                f"{source} has no result named like one of the page's examples, such as head.npy. "
                "Results for other inputs can be uploaded on the page."
            )
        for problem, method in _method(name, source, problems).items():
            TABLES[problem].add(method)


def _stems(*folders: Path) -> set[str]:
    return {path.name.partition(".")[0].casefold() for x in folders for path in x.rglob("*")}


def _parsed(text: str) -> tuple[str, str]:
    name, _, source = text.partition("=")
    if not source:
        raise InputError(f"--compare takes NAME=SOURCE, or a method's name, not {text!r}.")
    if not _NAME.fullmatch(name) or name in _TAKEN or name.endswith("-error"):
        raise InputError(
            f"{name!r} cannot name a method. Use up to 40 letters, digits and ._+-, "
            f"and none of {', '.join(_TAKEN)}."
        )
    return name, source


def _method(name: str, source: str, problems: Sequence[str]) -> Mapping[str, Method]:
    """Its record, for each of `problems` that it can serve."""
    if (path := Path(source).expanduser()).is_dir():
        return dict.fromkeys(problems, Method(name, name, Saved(path.resolve())))
    if path.is_file() and path.suffix != ".py":
        for problem in problems:
            method = replace(TABLES[problem].default.pinned(path), name=name, label=name)
            if _network_of(method) == _network_of(TABLES[problem].default):
                _LIBRARIES[problem].load(path)  # Refuses weights that do not fit their config.
                return {problem: method}
        raise InputError(f"{path.name} holds {_network_of(method)} weights, which do not fit here.")
    function = _imported(source)
    for problem in problems:
        if _takes(function, 2 if problem == "mri" else 1, exactly=len(problems) > 1):
            return {problem: Method(name, name, Guarded(name, function))}
    raise InputError(f"{source} must take {', or '.join(_INPUTS[x] for x in problems)}.")


def _network_of(method: Method) -> str:
    return getattr(method.pinned().weights, "network", "")


def _imported(source: str) -> Callable[..., Any]:
    module, colon, attribute = source.rpartition(":")
    if not colon:
        raise InputError(f"{source} is no checkpoint, no folder, and not module:function.")
    file = Path(module)
    folder, module = (file.parent, file.stem) if file.suffix == ".py" else (Path(), module)
    if str(folder.resolve()) not in sys.path:
        sys.path.insert(0, str(folder.resolve()))
    try:
        function = resolve_name(f"{module}:{attribute}")
        signature(function)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load {source}: {type(error).__name__}: {error}") from error
    return function


def _takes(function: Callable[..., Any], count: int, exactly: bool) -> bool:
    """Whether it can be called with this many arrays. `exactly` is whether it needs them all."""
    own = [x for x in signature(function).parameters.values() if x.name not in _KEYWORDS]
    try:
        Signature(own).bind(*[None] * count)
    except TypeError:
        return False
    names = [x.name for x in own if x.default is Parameter.empty or x.name == "mask"]
    return not exactly or len(names) >= count
