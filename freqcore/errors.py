"""The one exception that users are meant to read, and failures that are no fault of the input."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The input cannot be used. The message names the cause, in the user's terms."""


class MachineError(InputError, OSError):
    """The input may be sound, but this machine lacks a library, memory or disk space."""


_PACKAGES = {"PIL": "pillow", "pi_heif": "pi-heif", "skimage": "scikit-image"}
_PACKAGES |= {"colour": "colour-science", "pywt": "PyWavelets"}
_SYSTEM_FAULTS = (errno.EIO, errno.EFBIG, errno.EMFILE, errno.ENAMETOOLONG, errno.EROFS)


def machine_fault(error: BaseException | None) -> str | None:
    """What the machine lacks, if that is behind an error. Some libraries say so only in words."""
    while error is not None:
        text, number = str(error), getattr(error, "errno", None)
        if isinstance(error, ImportError):
            module = (error.name or "").partition(".")[0]
            return _missing(_PACKAGES.get(module, module))
        if "requires the 'imagecodecs' package" in text:
            return _missing("imagecodecs")
        if "plugins are missing dependencies" in text:
            return _missing("python-gdcm pylibjpeg pylibjpeg-openjpeg")
        if (
            isinstance(error, MemoryError)
            or number == errno.ENOMEM
            or "DefaultCPUAllocator" in text
        ):
            return "there is not enough memory. Close other programs, or use a smaller input."
        if number in (errno.ENOSPC, errno.EDQUOT) or re.search(
            r"No space left on device|\d+ requested and \d+ written", text
        ):
            return "the disk is full. Make room for outputs and in the temporary folder (TMPDIR)."
        if number in _SYSTEM_FAULTS:
            return f"the system reports: {os.strerror(number).lower()}."
        error = error.__cause__
    return None


def _missing(packages: str) -> str:
    return f"a library is missing or broken. Run `pip install {packages or 'freqlab'}`."


@contextmanager
def explained(subject: str | None = None) -> Iterator[None]:
    """Raise the machine's faults as a `MachineError` about `subject`; let other errors pass."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if (fault := machine_fault(error)) is None:
            raise
        raise MachineError(f"{subject}: {fault}" if subject else fault) from error
