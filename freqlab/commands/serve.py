"""freqlab, with no command. Whatever the page would like of the whole process is set here."""

import os
import signal
import threading
from argparse import Namespace

from freqlab.bench.sources import join_tables


def run(arguments: Namespace) -> int:
    if threading.current_thread() is not threading.main_thread():
        return 0  # `gradio app.py` runs app.py a second time, from a thread, to reload it.
    join_tables(arguments.compare)  # First, since the page's menus are made as it is imported.
    from freqlab.page import Page
    from freqlab.server import process, wishes
    from freqlab.server.home import home
    from freqlab.server.memory import memory
    from freqlab.tabs import served

    served.MRI.use(arguments.mri_checkpoint)
    served.SPECTRAL.use(arguments.spectral_checkpoint)
    if arguments.memory is not None:
        memory.set_budget(arguments.memory)
    process.take_over()
    # However the server is stopped, visitors' files go with it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ.setdefault("GRADIO_TEMP_DIR", str(home() / "gradio"))  # Its own is open to all.
    try:
        Page().launch(server_name=arguments.host, server_port=arguments.port)
    finally:
        wishes.drop_all()
    return 0
