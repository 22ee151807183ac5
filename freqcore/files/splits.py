"""Which files of a data set are for training, validation and testing."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from freqcore.errors import InputError

Split = Literal["train", "val", "test"]

# A word in a folder's name, as in train/, singlecoil_val/ and Valid_spectral/.
_WORDS: dict[str, Split] = {"train": "train", "training": "train", "test": "test"}
_WORDS |= {"val": "val", "valid": "val", "validation": "val"}


def split_of(folder: Path, path: Path) -> Split | None:
    parts = path.relative_to(folder).parts
    words = re.findall("[a-z]+", " ".join(parts if path.is_dir() else parts[:-1]).lower())
    return next((_WORDS[word] for word in words if word in _WORDS), None)


def select_split(folder: Path, paths: Sequence[Path], split: Split) -> list[Path]:
    """Go by the folders' names.

    Without a validation folder, every tenth training file is held out. Without any such names,
    the folder is taken as a whole: for training if training, and for testing if testing.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    splits = [split_of(folder, path) for path in paths]

    def named(name: Split) -> list[Path]:
        return [
            p for p, found in zip(paths, splits, strict=True) if found == name or not any(splits)
        ]

    chosen = named(split)
    if split != "test" and "val" not in splits:
        held_out = named("train")[::10]
        chosen = held_out if split == "val" else [p for p in named("train") if p not in held_out]
    if not chosen:
        raise InputError(f"{folder} has no readable files for the {split} split.")
    return chosen
