import io
import json

import numpy as np
import pytest

from freqcore import InputError
from freqlab.page import scans
from freqlab.page.cache import remembered
from freqlab.page.routes import compute
from freqlab.page.sheet import VIEWS
from freqlab.page.uploads import Uploads, uploads


def view(name, **settings):
    sheet = compute(name, json.dumps(settings))
    assert sheet.error is None
    return sheet


def uploaded(array):
    np.save(file := io.BytesIO(), array)
    file.seek(0)
    return uploads.add([("x.npy", file)])


def test_changing_only_a_view_reruns_no_network(monkeypatch):
    methods, original = [], scans.reconstruct
    monkeypatch.setattr(
        scans, "reconstruct", lambda *a, **k: methods.append(k["method"]) or original(*a, **k)
    )
    view("mri/network", seed=77)
    view("mri/subbands", seed=77, family="db4", levels=3, subbands_show="error")
    view("mri/error_by_frequency", seed=77)
    assert methods.count("hifi-mamba") == 1


@pytest.mark.parametrize("kind", ["odd", "blank slice", "coils", "rows", "large", "tiny cube"])
def test_every_view_copes_with_awkward_input(kind, head, cube):
    from hifi import to_kspace

    small = head[90:127, 80:133]
    array = {
        "blank slice": np.stack([0 * small, small, small]),
        "coils": to_kspace(np.stack([small, 1j * small, 2 * small])),
        "rows": to_kspace(small) * (np.arange(37) % 2 == 0)[:, None],
        "large": np.tile(small, (1, 8)),
    }.get(kind, small)
    settings = {
        "scan": uploaded(array),
        "scene": uploaded(cube[5:7, 5:8] if kind == "tiny cube" else cube),
    }
    errors = set()
    for name in VIEWS:
        if not name.startswith("learn/"):
            sheet = compute(name, json.dumps(settings))
            errors.add(sheet.error and sheet.error.split(",")[0])
            assert sheet.encode()
    expected = {
        "rows": {"This needs a reference"},
        "tiny cube": {"The image is too small for the Haar wavelet."},
    }
    assert errors - {None} <= expected.get(kind, set())


def test_one_scan_hears_only_the_past_and_four_hear_every_side():
    one = view("inside/mri_influence", unit="group2.unit1").viewers["mri_influence"]["scan"]
    four = view("inside/spectral_influence", scene="marbles").viewers["spectral_influence"]["scan"]
    heard = one.values >= one.scale.low
    assert heard[:62].any()
    assert not heard[66:].any()
    heard, (row, column) = four.values >= four.scale.low, np.array(four.values.shape) // 2
    assert all(
        heard[row + down, column + across] for down, across in ((-4, 0), (4, 0), (0, -4), (0, 4))
    )


def test_the_low_stream_holds_the_low_frequencies():
    panels = view("inside/streams").viewers["streams"]
    low, high = (
        int(panels[f"{name} spectrum"].caption.partition("%")[0]) for name in ("low", "high")
    )
    assert low > max(high, 90)


@pytest.mark.parametrize(
    "switch", ["guidance", "low", "high", "consistency", "spatial", "frequency", "spectral"]
)
def test_each_switch_changes_the_result(switch):
    name = "spectral_silenced" if switch in ("spatial", "frequency", "spectral") else "mri_silenced"
    changes = [
        np.abs(
            view(f"inside/{name}", scene="chart", **{f"no_{switch}": on})
            .viewers[name]["change"]
            .values
        ).max()
        for on in (False, True)
    ]
    assert changes[0] == 0
    assert changes[1] > 1e-4


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"scan": "../README.md"}, "no such example"),
        ({"scan": "upload-guess"}, "expired"),
        ({"acceleration": 99}, "acceleration"),
        ({"centre": 0.9}, "allows only"),
        ({"strokes": "d4.x"}, "strokes"),
        ({"mask": "blank", "strokes": "e20.500.500"}, "mask is empty"),
    ],
)
def test_bad_settings_are_explained(settings, cause):
    assert cause in compute("mri/scan", json.dumps(settings)).error


def test_uploads_stay_in_their_folder_and_expire():
    store = Uploads()
    token = store.add([("../../escape.npy", io.BytesIO(b"x"))])
    path = store.path(token)
    assert path.resolve().parents[1].name == token
    store._lifetime = 0
    store.sweep()
    assert not path.exists()
    with pytest.raises(InputError, match="expired"):
        store.path(token)


def test_a_cache_stays_within_its_budget():
    calls = []
    cached = remembered(megabytes=1)(
        lambda key: calls.append(key) or {"array": np.zeros(600_000, np.uint8)}
    )
    for key in "aaba":
        cached(key)
    assert calls == list("aba")
