"""freqlab, with no command. Whatever the page would like of the whole process is set here."""

import os
import signal
import threading
from argparse import Namespace
from tempfile import TemporaryDirectory

from freqlab.bench.sources import join_tables


def run(arguments: Namespace) -> int:
    if threading.current_thread() is not threading.main_thread():
        return 0  # `gradio app.py` runs app.py a second time, from a thread, to reload it.
    join_tables(arguments.compare)  # First, since the page's menus are made as it is imported.
    from freqlab.page import Page
    from freqlab.server import workers
    from freqlab.tabs import served

    served.MRI.use(arguments.mri_checkpoint)
    served.SPECTRAL.use(arguments.spectral_checkpoint)
    workers.ration_threads()
    # However the server is stopped, visitors' files go with it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory(prefix="freqlab-gradio-") as private:
        os.environ.setdefault("GRADIO_TEMP_DIR", private)  # Gradio's own is open to every user.
        Page().launch(server_name=arguments.host, server_port=arguments.port)
    return 0
