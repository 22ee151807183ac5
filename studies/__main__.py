"""Print a table of docs/results.md."""

from argparse import ArgumentParser
from pathlib import Path

from freqlab.tables import as_text
from studies import baselines, mri, scanner, spectra

_STUDIES = (
    mri.masks,
    mri.stress,
    mri.unseen,
    scanner.bart,
    scanner.spikes,
    baselines.unet,
    baselines.convolutional,
    spectra.photos,
    spectra.materials,
)

parser = ArgumentParser(prog="python -m studies", description=__doc__)
commands = parser.add_subparsers(required=True)
for study in _STUDIES:
    command = commands.add_parser(study.__name__, help=study.__doc__)
    command.set_defaults(study=study)
    for name, kind in study.__annotations__.items():
        if name == "checkpoint":
            command.add_argument("--checkpoint", type=Path, help="default: the shipped weights")
        elif name != "return":
            command.add_argument(name, type=kind)
arguments = vars(parser.parse_args())
print(as_text(list(arguments.pop("study")(**arguments))))
