"""Calls the page's views without a server."""

import io

import numpy as np

from freqlab.page import SITE
from freqlab.server.routes import answer
from freqlab.server.store import add_upload


def ask(name, **settings):
    return answer(SITE.views[name], settings)


def view(name, **settings):
    sheet = ask(name, **settings)
    assert sheet.error is None
    return sheet


def uploaded(array, name="x.npy"):
    np.save(file := io.BytesIO(), array)
    file.seek(0)
    return add_upload([(name, file)])
