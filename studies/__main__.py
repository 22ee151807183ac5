"""Print a table of docs/results.md."""

from argparse import ArgumentParser
from inspect import signature
from pathlib import Path

from freqlab.tables import as_text
from studies import ablations, cameras, mri, scanner, spectra

_STUDIES = (
    ablations.ablations,
    mri.masks,
    mri.stress,
    mri.unseen,
    scanner.bart,
    scanner.spikes,
    spectra.photos,
    spectra.materials,
    cameras.cameras,
    cameras.intervals,
)

parser = ArgumentParser(prog="python -m studies", description=__doc__)
commands = parser.add_subparsers(required=True)
for study in _STUDIES:
    command = commands.add_parser(study.__name__, help=str(study.__doc__).replace("%", "%%"))
    command.set_defaults(study=study)
    for name, option in signature(study).parameters.items():
        if name == "checkpoint":
            command.add_argument("--checkpoint", type=Path, help="default: the shipped weights")
        elif name == "split":
            command.add_argument("--split", choices=("val", "test"), default="test")
        elif option.default is option.empty:
            command.add_argument(name, type=option.annotation)
        else:
            flag, about = "--" + name.replace("_", "-"), f"default: {option.default}"
            command.add_argument(flag, type=option.annotation, default=option.default, help=about)
arguments = vars(parser.parse_args())
print(as_text(list(arguments.pop("study")(**arguments))))
