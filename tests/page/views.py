"""Calls the page's views without a server."""

import html
import io
import re
from urllib.parse import parse_qsl

import numpy as np

from freqlab.page import SITE
from freqlab.server.routes import answer
from freqlab.server.store import add_upload


def ask(name, **settings):
    return answer(SITE.views[name], settings)


def view(name, **settings):
    sheet = ask(name, **settings)
    assert sheet.error is None, (name, sheet.error)
    return sheet


def uploaded(array, name="x.npy"):
    np.save(file := io.BytesIO(), array)
    file.seek(0)
    return add_upload([(name, file)])


def tried(label):
    """The settings behind one of the page's "Try this" buttons."""
    link = re.search(rf'data-try="([^"]*)"[^>]*>{label}<', SITE.markup(device="CPU"))[1]
    return dict(parse_qsl(html.unescape(link)))
