import io
import re

import numpy as np
import pytest
from views import ask, uploaded, view

from freqcore import InputError
from freqlab.page import SITE
from freqlab.server.site import settings_of
from freqlab.server.store import add_upload, upload_path, uploads
from freqlab.server.wire import pack
from freqlab.tabs.mri import current
from hifi import to_kspace


def test_changing_only_a_view_reruns_no_network(monkeypatch):
    methods, original = [], current.run_method
    monkeypatch.setattr(
        current, "run_method", lambda x, name: methods.append(name) or original(x, name)
    )
    view("mri/network", seed=77)
    view("mri/subbands", seed=77, family="db4", levels=3, subbands_show="error")
    view("mri/error_by_frequency", seed=77)
    assert methods.count("hifi-mamba") == 1


@pytest.mark.parametrize(
    "kind", ["odd", "blank slice", "coils", "rows", "large", "tiny cube", "gaps"]
)
def test_every_view_copes_with_awkward_input(kind, head, cube):
    small = head[90:127, 80:133]
    array = {
        "blank slice": np.stack([0 * small, small, small]),
        "coils": to_kspace(np.stack([small, 1j * small, 2 * small])),
        "rows": to_kspace(small) * (np.arange(37) % 2 == 0)[:, None],
        "large": np.tile(small, (1, 8)),
    }.get(kind, small)
    gaps = np.where(np.arange(77)[:, None] < 9, np.nan, cube)
    settings = {
        "acquisition": uploaded(array),
        "scene": uploaded({"tiny cube": cube[5:7, 5:8], "gaps": gaps}.get(kind, cube)),
        "band_of": "error",
        "pins": "0.0.1.1_0.0.20.2",
        "band_family": "db2",
    }
    sheets = {name: ask(name, **settings) for name in SITE.views if not name.startswith("learn/")}
    refused = {
        "rows": dict.fromkeys(["mri/error_by_frequency", "mri/sweep_point"], "needs a reference"),
        "gaps": {"spectral/subbands": "pixels with no data"},
        "tiny cube": {"spectral/subbands": "too small for the Daubechies 2 wavelet"},
    }.get(kind, {}) | ({} if kind == "coils" else {"mri/coils": "There is one coil"})
    assert {name for name, sheet in sheets.items() if sheet.error} == set(refused)
    for name, sheet in sheets.items():
        assert refused.get(name, "") in (sheet.error or "")
        assert not re.search(rb'\bnan\b|"(low|high)":null', pack(sheet).header)


def test_one_scan_hears_only_the_past_and_four_hear_every_side():
    one = view("inside/mri_influence", unit="group2.unit1").viewers["mri_influence"]["scan"]
    four = view("inside/spectral_influence", scene="marbles").viewers["spectral_influence"]["scan"]
    heard = one.values >= one.scale.low
    assert heard.shape == (128, 128)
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
        ({"acquisition": "../README.md"}, "Choose from head"),
        ({"acquisition": "upload-guess"}, "expired"),
        ({"acceleration": 99}, "“Acceleration”"),
        ({"centre": 0.9}, "allows only"),
        ({"strokes": "d4.x"}, "“The drawing”"),
        ({"mask": "blank", "strokes": "e20.500.500"}, "mask is empty"),
    ],
)
def test_bad_settings_are_explained(settings, cause):
    assert cause in ask("mri/acquisition", **settings).error


def test_every_control_is_drawn_with_the_range_that_its_setting_accepts():
    markup, checked = SITE.markup(device="CPU"), set()
    for view_ in (*SITE.views.values(), *SITE.exports.values()):
        kind = settings_of(view_)
        for name in kind.model_fields:
            if name.endswith("_side_view"):  # A viewer adds this itself.
                continue
            tag = re.search(rf'<(?:input|select)[^>]* name="{name}"[^>]*>', markup)[0]
            for end, beyond in (("min", -1), ("max", 1)):
                if limit := re.search(rf' {end}="([^"]+)"', tag):
                    kind.read({name: limit[1]})
                    with pytest.raises(InputError, match="or equal to"):
                        kind.read({name: float(limit[1]) + beyond})
                    checked.add(name)
    assert {"acceleration", "noise", "band", "step_size", "mri_x"} < checked


def test_uploads_stay_in_their_folder_and_expire():
    token = add_upload([("../../escape.npy", io.BytesIO(b"x"))])
    path = upload_path(token)
    assert path.resolve().parent == uploads.folder(token).resolve()
    uploads.sweep()
    assert path.exists()
    uploads.sweep(lifetime=0)
    assert not path.exists()
    with pytest.raises(InputError, match="expired"):
        upload_path(token)
