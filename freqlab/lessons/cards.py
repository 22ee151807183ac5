"""A card for each block. cards.toml has the words, and the rest is read from the network."""

import inspect
import textwrap
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from torch import nn

from freqcore.network import Network


@dataclass(frozen=True)
class Card:
    title: str
    does: str
    equations: list[str]  # With subscripts as _{this}.
    paper: str
    takes: list[str]  # Names in the trace, as is `gives`.
    gives: list[str]
    parameters: int
    code: dict[str, str]  # Source, by its function's name.


def card(network: Network[Any], block: nn.Module, part: str) -> Card:
    """Of `part` of a unit or an MPF block of a plain network."""
    entry = dict(_entries()[network.name][part])
    for switch, changes in entry.pop("with", {}).items():
        entry |= changes if getattr(network.config, switch) else {}
    scope = network if entry.pop("of_network", False) else block
    own = tuple(entry.pop("weights"))
    weights = (x for name, x in scope.named_parameters() if name.startswith(own))
    functions = [resolve_name(x) if ":" in x else _found(scope, x) for x in entry.pop("code")]
    code = {each.__qualname__: _source(each) for each in functions if each is not None}
    return Card(**entry, parameters=sum(x.numel() for x in weights), code=code)


def _found(scope: nn.Module, path: str) -> Any:
    """None, if the network was built without it."""
    try:
        return attrgetter(path)(scope)
    except AttributeError:
        return None


def _source(function: Callable[..., Any]) -> str:
    return textwrap.dedent(inspect.getsource(function)).rstrip()


@cache
def _entries() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
