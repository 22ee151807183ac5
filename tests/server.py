"""Runs the real app on loopback, in a process of its own."""

import os
import re
import subprocess
import time
from contextlib import contextmanager
from typing import NamedTuple

import psutil


class Server(NamedTuple):
    url: str
    pid: int


@contextmanager
def running(command, folder, killed=False, **environment):
    """`folder` is its working directory, and holds its log and temporary files.

    It must live to the end and clean up, unless the test is to have it `killed`.
    """
    log = folder / "server.log"
    environment = os.environ | {"PYTHONUNBUFFERED": "1", "TMPDIR": str(folder)} | environment
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        )
    parent = psutil.Process(process.pid)
    try:
        deadline = time.monotonic() + 300
        while not (found := re.search(r"http://127\.0\.0\.1:\d+", log.read_text())):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield Server(found[0], process.pid)
        assert process.wait(30) if killed else process.poll() is None, log.read_text()
    finally:
        # `gradio app.py` serves from a child, which it does not stop.
        family = [parent, *parent.children()] if process.poll() is None else []
        for each in family:
            each.terminate()
        for each in psutil.wait_procs(family, 30)[1]:
            each.kill()
    assert "Traceback" not in log.read_text(), log.read_text()
    assert killed or not list(folder.glob("freqlab-*")), "Visitors' files outlived the server."
