"""Which files of a data set are for training, validation and testing."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from freqcore.errors import InputError

# "unseen" is the test split or, in a folder that has no splits, what training holds out.
Split = Literal["train", "val", "test", "unseen", "all"]

# A word in a folder's name, as in train/, singlecoil_val/, Valid_spectral/ and TestSet/.
_WORDS: dict[str, Split] = {"train": "train", "training": "train"}
_WORDS |= {"val": "val", "valid": "val", "validation": "val", "test": "test", "testing": "test"}


def split_of(folder: Path, path: Path) -> Split | None:
    """Go by the outermost folder that names a split. One like train_test/ is the last resort."""
    parts = path.relative_to(folder).parts
    named = [
        splits for part in (parts if path.is_dir() else parts[:-1]) if (splits := _splits_in(part))
    ]
    return min(named, key=lambda splits: len(set(splits)))[0] if named else None


def _splits_in(name: str) -> list[Split]:
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    stems = (re.sub("(data|set)+$", "", word.lower()) for word in words)
    return [_WORDS[stem] for stem in stems if stem in _WORDS]


def select_split(folder: Path, paths: Sequence[Path], split: Split) -> list[Path]:
    """Go by the folders' names.

    Without a validation folder, every tenth training file is held out. Without any such names,
    the folder is taken as a whole: for training if training, and for testing if testing.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    splits = [None if split == "all" else split_of(folder, path) for path in paths]
    if split == "unseen":
        split = "test" if any(splits) else "val"
        if split == "val":
            logging.getLogger(__name__).warning(
                "The folder has no splits, so only the tenth that training holds out for "
                "validation is scored. If the weights were trained elsewhere, give --split all."
            )

    def named(name: Split) -> list[Path]:
        return [
            p for p, found in zip(paths, splits, strict=True) if found == name or not any(splits)
        ]

    chosen = named(split)
    if split in ("train", "val") and "val" not in splits:
        held_out = named("train")[::10]
        chosen = held_out if split == "val" else [p for p in named("train") if p not in held_out]
    if not chosen:
        raise InputError(f"{folder} has no readable files for the {split} split.")
    return chosen
