"""The command line. It imports nothing heavy until a command runs, so that --help is instant."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path

import hifi
import m3sr
from freqcore.errors import InputError, explained
from freqlab import __version__
from freqlab.allocator import keep_freed_memory


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    # A command's own options would overwrite those given before it.
    arguments.compare = arguments.served_compare + getattr(arguments, "compare", [])
    keep_freed_memory()

    try:
        with explained():
            return import_module(f"freqlab.commands.{arguments.command or 'serve'}").run(arguments)
    except (InputError, OSError) as error:
        print(f"freqlab: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def numbers(text: str) -> tuple[float, ...]:
    return tuple(float(word) for word in text.replace(",", " ").split())


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="freqlab", description="HiFi-Mamba and M3SR. With no command, serves the page."
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("--host", help="address to serve on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument(
        "--memory", type=float, metavar="GB", help="the most that the page may use (default: 4)"
    )
    parser.add_argument(
        "--mri-checkpoint", type=Path, metavar="FILE", help="serve your own HiFi-Mamba weights"
    )
    parser.add_argument(
        "--spectral-checkpoint", type=Path, metavar="FILE", help="serve your own M3SR weights"
    )
    _compare(parser, "served_compare")
    commands = parser.add_subparsers(dest="command", title="commands")

    def command(name: str, summary: str) -> ArgumentParser:
        each = commands.add_parser(name, help=summary, description=summary)
        each.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
        each.add_argument("--json", action="store_true", help="print the results as JSON")
        return each

    _mri(command("mri", "undersample MR data and reconstruct it"))
    _spectral(command("spectral", "estimate 31 spectral bands from photos"))
    _train(command("train", "train a network; repeat the command to resume it"))
    _evaluate(command("evaluate", "score a network and its baselines on a data set"))
    return parser


def _compare(parser: ArgumentParser, name: str = "compare") -> None:
    parser.add_argument(
        "--compare",
        action="append",
        default=[],
        dest=name,
        metavar="NAME=SOURCE",
        help="a further method: a checkpoint, a folder of saved results, or module:function",
    )


def _files(parser: ArgumentParser, formats: str, methods: Iterable[str]) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="files or folders")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        help=f"a file ({formats}), or a folder for several inputs",
    )
    parser.add_argument(
        "--format",
        default="npy",
        help="the files' ending, when the output is a folder (default: npy)",
    )
    parser.add_argument("--method", help=f"{', '.join(methods)} (default: the first)")
    parser.add_argument("--checkpoint", type=Path, metavar="FILE", help="your own weights")
    parser.add_argument("--scores", type=Path, metavar="CSV", help="also write the scores")
    _compare(parser)
    parser.add_argument(
        "--figure",
        type=Path,
        metavar="FILE",
        help="draw the methods side by side (.png, .pdf, .svg)",
    )
    parser.add_argument(
        "--zoom", type=numbers, metavar="X,Y,WIDTH", help="what the figure's insets show, in pixels"
    )
    parser.add_argument(
        "--variable", metavar="NAME", help="which array to read from a file of several"
    )


def _mri(parser: ArgumentParser) -> None:
    _files(parser, ".npy, .nii, .nii.gz, .png", hifi.METHODS)
    parser.add_argument(
        "--mask",
        default="equispaced",
        help="equispaced (default), clinical, random, gaussian, partial-fourier, "
        "low-pass, poisson, radial, spiral, or a mask file",
    )
    parser.add_argument("--acceleration", type=float, default=4.0, help="default: 4")
    parser.add_argument(
        "--centre-fraction", type=float, help="default: 0.32 / acceleration; for clinical, 24 lines"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the mask, noise and phase")
    parser.add_argument(
        "--noise", type=float, default=0.0, help="add noise: a share of the brightest pixel"
    )
    parser.add_argument(
        "--phase", type=float, default=0.0, help="add a smooth phase of this many radians"
    )
    parser.add_argument(
        "--coils", type=int, default=1, metavar="N", help="simulate an array, on single-coil data"
    )
    parser.add_argument(
        "--part",
        choices=("magnitude", "complex", "phase"),
        default="magnitude",
        help="what to write (default: magnitude); phase is in radians",
    )
    parser.add_argument("--slice", type=int, metavar="N", help="only this slice, counted from 0")
    parser.add_argument(
        "--domain", choices=("image", "kspace"), help="what a bare complex array holds"
    )
    parser.add_argument(
        "--stack", choices=("slices", "coils"), help="what a complex 3-D array's layers are"
    )
    parser.add_argument(
        "--axes",
        metavar="NAME,NAME",
        help="a bare array's axes in order, from slice, coil, row, column and complex",
    )
    parser.add_argument(
        "--shift",
        choices=("none", "kspace", "image", "both"),
        help="what a bare array holds without its FFT shift (default: guess)",
    )
    parser.add_argument(
        "--save-mask", type=Path, metavar="FILE", help="also write the mask (.npy, .png)"
    )


def _camera(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--camera",
        help="a CSV or rawtoaces JSON file of sensitivities, or a name such as nikon-d5100. "
        "A true cube is photographed with it",
    )
    parser.add_argument(
        "--light", help="a name such as D65, A, FL2 or LED-B3; kelvins; or a CSV or JSON file"
    )


def _spectral(parser: ArgumentParser) -> None:
    _files(parser, ".npy, .hdr for ENVI, .mat, .tif", m3sr.METHODS)
    _camera(parser)
    parser.add_argument(
        "--band", type=float, default=550, metavar="NM", help="of the figure (default: 550)"
    )
    parser.add_argument("--linear", action="store_true", help="the picture has no tone curve")
    parser.add_argument(
        "--patch",
        type=numbers,
        metavar="X,Y,W,H",
        help="something white or grey, which sets the light's colour and the exposure",
    )
    parser.add_argument(
        "--patch-reflectance", type=float, default=0.9, metavar="R", help="default: 0.9"
    )
    parser.add_argument(
        "--chart",
        type=numbers,
        metavar="X,Y,...",
        help="the four corners of a ColorChecker, to fit the camera to",
    )
    parser.add_argument("--radiance", action="store_true", help="write reflectance × the light")
    parser.add_argument(
        "--interval",
        type=float,
        metavar="LEVEL",
        help="also write error bars, as NAME-low and NAME-high; 0.9 is usual",
    )
    parser.add_argument(
        "--wavelengths",
        type=numbers,
        metavar="NM,NM",
        help="of a true cube: all, or the first and last",
    )
    parser.add_argument(
        "--white", type=float, help="the value in a true cube that means a reflectance of 1"
    )
    parser.add_argument("--band-axis", type=int, choices=(0, 1, 2), help="of a true cube")
    parser.add_argument(
        "--axes", metavar="NAME,NAME", help="a true cube's axes in order: row, column and band"
    )


def _data(parser: ArgumentParser) -> None:
    parser.add_argument("problem", choices=("mri", "spectral"))
    parser.add_argument(
        "data", type=Path, metavar="DATA", help="a folder, with train, val and test folders inside"
    )


def _train(parser: ArgumentParser) -> None:
    _data(parser)
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="CHECKPOINT")
    parser.add_argument(
        "--preset",
        default="shipped",
        help="shipped (default) or narrow; p1 or p2 for mri; paper or per-pixel for spectral",
    )
    parser.add_argument(
        "--recipe",
        choices=("shipped", "quick", "paper"),
        help="default: paper for p1, p2 and paper, quick for narrow, or else shipped",
    )
    parser.add_argument(
        "--minutes", type=float, help="time budget (default: 20, unless --steps is given)"
    )
    parser.add_argument("--steps", type=int, help="step budget")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change a field of the config or recipe, as in guidance=false",
    )
    parser.add_argument(
        "--acceleration",
        type=float,
        help="mri: train for this equispaced mask alone (the paper's recipe defaults to 4)",
    )
    parser.add_argument(
        "--init", type=Path, metavar="CHECKPOINT", help="start from these weights and their config"
    )
    parser.add_argument("--seed", type=int, default=0)


def _evaluate(parser: ArgumentParser) -> None:
    _data(parser)
    parser.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="default: the shipped weights"
    )
    parser.add_argument(
        "--split", choices=("train", "val", "test", "all"), default="test", help="default: test"
    )
    parser.add_argument(
        "--convention",
        choices=("slice", "fastmri", "ntire"),
        default="slice",
        help="mri: score each slice against its own peak (default), or each volume as fastMRI "
        "does. spectral: ntire leaves out a border, and puts no floor under MRAE",
    )
    _camera(parser)
    parser.add_argument("--methods", nargs="+", metavar="METHOD", help="default: all")
    _compare(parser)
    parser.add_argument(
        "--against", metavar="METHOD", help="what paired differences are from (default: ours)"
    )
    parser.add_argument(
        "--table",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="also write the summary (.csv, .md, .tex)",
    )
    parser.add_argument("--scores", type=Path, metavar="CSV", help="also write each subject's")
    parser.add_argument(
        "--masks",
        nargs="+",
        default=["equispaced"],
        metavar="MASK",
        help="mri; default: equispaced",
    )
    parser.add_argument(
        "--accelerations",
        nargs="+",
        type=float,
        default=[4.0, 8.0],
        metavar="R",
        help="mri; default: 4 8",
    )
