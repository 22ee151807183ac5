"""Runs the real app on loopback, in a process of its own."""

import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from typing import NamedTuple


class Server(NamedTuple):
    url: str
    pid: int


@contextmanager
def running(command, folder, **environment):
    """`folder` is its working directory, and holds its log and temporary files."""
    log = folder / "server.log"
    environment = os.environ | {"PYTHONUNBUFFERED": "1", "TMPDIR": str(folder)} | environment
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 300
        while not (found := re.search(r"http://127\.0\.0\.1:\d+", log.read_text())):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield Server(found[0], process.pid)
        assert process.poll() is None, log.read_text()
    finally:
        process.send_signal(signal.SIGTERM)
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
    assert "Traceback" not in log.read_text(), log.read_text()
    assert not list(folder.glob("freqlab-*")), "Visitors' files outlived the server."
