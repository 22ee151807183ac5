"""freqlab, with no command."""

from argparse import Namespace

from freqlab.page import served
from freqlab.page.build import serve


def run(arguments: Namespace) -> int:
    own = {"hifi-mamba": arguments.mri_checkpoint, "m3sr": arguments.spectral_checkpoint}
    served.checkpoints.update({method: path for method, path in own.items() if path})
    serve(host=arguments.host, port=arguments.port)
    return 0
