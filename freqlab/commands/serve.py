"""freqlab, with no command."""

import os
import signal
from argparse import Namespace
from tempfile import TemporaryDirectory

from freqlab.page import served
from freqlab.page.build import serve


def run(arguments: Namespace) -> int:
    own = {"hifi-mamba": arguments.mri_checkpoint, "m3sr": arguments.spectral_checkpoint}
    served.checkpoints.update({method: path for method, path in own.items() if path})
    # However the server is stopped, visitors' files go with it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory(prefix="freqlab-gradio-") as private:
        os.environ.setdefault("GRADIO_TEMP_DIR", private)  # Gradio's own is open to every user.
        serve(arguments.host, arguments.port)
    return 0
