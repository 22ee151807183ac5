"""Methods as records, in a table for each problem. Reading a table imports nothing heavy."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from freqcore.errors import InputError

if TYPE_CHECKING:
    from freqcore.checkpoint import Checkpoint


class NotApplicable(InputError):
    """The input is sound, but this method cannot work on its kind."""


@dataclass(frozen=True)
class Method:
    """`function`, or its "module:name", takes and returns what the problem's `reconstruct` does.

    Of `reconstruct`'s keywords, and of `weights`, it is given those that it names.
    """

    name: str
    label: str
    function: str | Callable[..., Any]
    weights: "Path | Checkpoint | None" = None
    needs_coils: bool = False  # With one coil it has nothing to work with.
    caveat: str = ""  # To be said wherever its scores are.

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        options["weights"] = self.weights
        return self.resolved(*inputs, **{key: x for key, x in options.items() if self.takes(key)})

    def takes(self, keyword: str) -> bool:
        return keyword in signature(self.resolved).parameters

    @property
    def resolved(self) -> Callable[..., Any]:
        return resolve_name(self.function) if isinstance(self.function, str) else self.function

    def expect(self, result: Any, shape: tuple[int, ...]) -> Any:
        if (found := getattr(result, "shape", None)) != shape:
            raise InputError(f"{self.label} must return an array of shape {shape}, not {found}.")
        return result

    def pinned(self, checkpoint: str | Path | None = None) -> "Method":
        """This method with its weights, or `checkpoint`, read now and proof against overwriting."""
        from freqcore.checkpoint import current

        if self.weights is None and checkpoint is not None:
            raise InputError(f"{self.label} has no weights, so it takes no checkpoint.")
        weights, caveat = checkpoint or self.weights, "" if checkpoint else self.caveat
        return replace(self, weights=weights and current(weights), caveat=caveat)

    @property
    def sha256(self) -> str | None:
        return getattr(self.pinned().weights, "sha256", None)


class MethodTable(Mapping[str, Method]):
    """Methods by name. The first is the default, and the last the plainest baseline."""

    def __init__(self, *methods: Method) -> None:
        self._methods = {method.name: method for method in methods}
        self.default, self.baseline = methods[0], methods[-1]
        self.added: list[str] = []

    def add(self, method: Method) -> None:
        if method.name in self:
            raise InputError(f"There is already a method called {method.name!r}.")
        self._methods[method.name] = method
        self.added.append(method.name)

    def choose(
        self, method: str | Callable[..., Any] | None, checkpoint: str | Path | None = None
    ) -> Method:
        """The pinned record for a name, a record or a bare function."""
        if isinstance(method, str) and method not in self:
            raise InputError(f"Unknown method {method!r}. Choose from {', '.join(self)}.")
        if method is None or isinstance(method, str):
            method = self[method or self.default.name]
        if not isinstance(method, Method):
            method = Method("custom", "Your function", method)
        return method.pinned(checkpoint)

    def weights_of(self, source: str | Path | None) -> "Path | Checkpoint":
        """The weights of the named method, or of the default; else `source` is a checkpoint."""
        method = self.default if source is None else self.get(source)  # type: ignore[arg-type]
        if method is not None and method.weights is not None:
            return method.weights
        if method is None and Path(str(source)).is_file():
            return Path(str(source))
        networks = ", ".join(name for name, each in self.items() if each.weights)
        raise InputError(f"{str(source)!r} is no checkpoint file, and none of {networks}.")

    def __getitem__(self, name: str) -> Method:
        return self._methods[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._methods)

    def __len__(self) -> int:
        return len(self._methods)
