import json
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

import hifi.network
from freqcore import InputError
from freqcore.checkpoint import Checkpoint
from freqcore.network import Network
from freqcore.training import Budget, Recipe, train
from freqcore.training.soap import Soap
from freqlab.cli import main
from hifi import simulated_maps, to_kspace
from hifi.evaluation import evaluate
from hifi.network.config import Config
from hifi.training.flaws import with_phase
from hifi.training.quick import start_from_zero_filling

TINY = [
    "--set",
    "groups=1",
    "--set",
    "width=16",
    "--set",
    "inner=8",
    "--set",
    "batch_size=1",
    "--device",
    "cpu",
]


class Line(Network):
    name = "line"

    def __init__(self, config):
        super().__init__(config)
        torch.manual_seed(1)
        self.layer = torch.nn.Linear(3, 2)

    def forward(self, x):
        return self.layer(x)


class Killed(Exception):
    pass


class Regression:
    def __init__(self, dies_after=None, scores=None):
        self.description, self.calls, self.dies_after, self.scores = {}, 0, dies_after, scores

    def loss(self, network, rng, device):
        self.calls += 1
        if self.calls - 1 == self.dies_after:
            raise Killed
        x = torch.from_numpy(rng.standard_normal((8, 3))).float()
        return (network(x) - x[:, :2]).square().mean()

    def validate(self, network):
        return {"psnr": self.scores.pop(0) if self.scores else -network.layer.bias.norm().item()}


def run(path, task, optimizer="soap", budget=None, **options):
    recipe = Recipe(
        optimizer=optimizer, learning_rate=0.05, weight_decay=0.01, batch_size=8, bfloat16=False
    )
    train(
        Line(Config()),
        task,
        recipe,
        budget or Budget(steps=70),
        path,
        device="cpu",
        save_every=0,
        **options,
    )
    return Checkpoint.read(path, "line")


@pytest.mark.parametrize("optimizer", ["soap", "adamw"])
def test_resuming_is_exact(tmp_path, optimizer):
    straight = run(tmp_path / "a", Regression(), optimizer, validations=1)
    with pytest.raises(Killed):
        run(tmp_path / "b", Regression(dies_after=33), optimizer, validations=1)
    resumed = run(tmp_path / "b", task := Regression(), optimizer, validations=1)
    assert task.calls == 70 - 33
    torch.testing.assert_close(resumed.tensors, straight.tensors, atol=0, rtol=0)
    torch.testing.assert_close(resumed.tensors["layer.weight"], torch.eye(2, 3), atol=0.1, rtol=0)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_a_different_run_does_not_take_over_a_saved_one(tmp_path):
    with pytest.raises(Killed):
        run(tmp_path / "a", Regression(dies_after=5))
    with pytest.raises(InputError, match="different budget"):
        run(tmp_path / "a", Regression(), budget=Budget(steps=9))


def test_going_on_from_other_weights_never_makes_them_worse(tmp_path):
    kept = run(tmp_path / "a", Regression(scores=[5, 1, 2]), validations=2, earlier_runs=[{}])
    torch.testing.assert_close(kept.tensors, Line(Config()).state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("problem", "setting", "cause"),
    [
        ("mri", "optimizer=SOAP", "'soap' or 'adamw'"),
        ("mri", "learning_rate=nan", "learning_rate cannot be 'nan'"),
        ("mri", "width=7", "multiple of 2"),
        ("mri", "guidance=perhaps", "boolean"),
        ("mri", "colour=red", "knows no 'colour'"),
        ("spectral", "branches=spatial,temporal", "'frequency'"),
        ("spectral", "groups=0", "groups"),
    ],
)
def test_a_bad_setting_is_named(problem, setting, cause, tmp_path, capsys):
    assert main(["train", problem, str(tmp_path), "-o", str(tmp_path / "x"), "--set", setting]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("options", [[], ["--acceleration", "4"]])
def test_training_and_scoring_use_a_files_own_kspace(tmp_path, slices, options, capsys, rng):
    images = np.stack(
        [with_phase(np.float32(x / 1000), 1, rng) * simulated_maps(3, x.shape) for x in slices]
    )
    data = tmp_path / "data"
    for split in ("train", "val", "test"):
        (data / split).mkdir(parents=True)
        np.savez(data / split / "raw.npz", kspace=to_kspace(images))
    net = str(tmp_path / "net")
    assert (
        main(["train", "mri", str(data), "-o", net, "--steps", "2", "--json", *TINY, *options]) == 0
    )
    assert "4x_coils" in json.loads(capsys.readouterr().out)["validations"][0]
    common = ["--checkpoint", net, "--json"]
    assert main(["evaluate", "mri", str(data), "--methods", "hifi-mamba", *common]) == 0
    row = json.loads(capsys.readouterr().out)[0]
    assert main(["mri", str(data / "test/raw.npz"), "-o", str(tmp_path / "x.npy"), *common]) == 0
    scores = json.loads(capsys.readouterr().out)[0]["scores"]
    assert (row["coils"], row["phase"]) == (3, "measured")
    assert row["psnr"] == pytest.approx(np.mean([each["psnr"] for each in scores]), abs=1e-4)


def test_the_best_weights_are_kept(tmp_path):
    kept = run(
        tmp_path / "a", Regression(scores=[1, 5, 2, 3]), budget=Budget(steps=8), validations=4
    )
    assert kept.training[-1]["steps"] == 4


def test_a_time_budget_ends_the_run(tmp_path):
    record = run(
        tmp_path / "a", Regression(), budget=Budget(minutes=0.002), validations=1
    ).training[-1]
    assert record["seconds"] >= 0.12
    assert record["steps"] > 0


def test_divergence_is_reported(tmp_path):
    task = Regression()
    task.loss = lambda network, rng, device: network(torch.full((1, 3), torch.nan)).sum()
    with pytest.raises(InputError, match="diverged"):
        run(tmp_path / "a", task)


def test_soap_finds_the_gradients_eigenbasis_and_steps_evenly_along_it():
    basis, sizes = torch.linalg.qr(torch.randn(6, 6)).Q, torch.logspace(0, -1.5, 6)
    weight = torch.zeros(4, 6, requires_grad=True)
    optimizer, steps = Soap([weight], lr=1.0), []
    for _ in range(1500):
        before, weight.grad = weight.detach().clone(), (torch.randn(4, 6) * sizes) @ basis.T
        optimizer.step()
        steps.append((weight.detach() - before) @ basis)
    assert (optimizer.state[weight]["columns_basis"] * basis).sum(0).abs().min() > 0.98
    along_each = torch.cat(steps[-500:]).std(0)
    assert along_each.max() < 1.5 * along_each.min()  # The gradients differ thirtyfold.


def test_recipes_warm_up_and_decay_to_zero():
    for decay in ("linear", "cosine"):
        recipe = Recipe(
            optimizer="adamw",
            learning_rate=2,
            weight_decay=0,
            batch_size=1,
            warmup=0.2,
            decay=decay,
        )
        assert [recipe.rate_at(p) for p in (0.1, 0.2, 0.6, 1)] == pytest.approx([1, 2, 1, 0])


def test_the_command_resumes_exactly_after_a_kill(tmp_path, mri_data):
    def command(name):
        return [
            sys.executable,
            "-m",
            "freqlab",
            "train",
            "mri",
            mri_data,
            "-o",
            tmp_path / name,
            "--steps",
            "60",
            *TINY,
        ]

    subprocess.run(command("straight"), check=True)
    with subprocess.Popen(command("killed")) as process:
        state = tmp_path / "killed.resume"
        while not state.exists() or Checkpoint.read(state, "hifi-mamba").training[0]["steps"] < 20:
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert state.exists()
    subprocess.run(command("killed"), check=True)
    straight, resumed = (
        Checkpoint.read(tmp_path / name, "hifi-mamba") for name in ("straight", "killed")
    )
    assert resumed.training[-1]["steps"] > 40
    torch.testing.assert_close(resumed.tensors, straight.tensors, atol=0, rtol=0)


def test_torchrun_trains_with_two_processes(tmp_path, mri_data):
    arguments = ["train", "mri", str(mri_data), "--steps", "4", *TINY, "-o"]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
    ]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "freqlab"]
    subprocess.run([*launcher, *arguments, tmp_path / "two"], check=True, timeout=300)
    assert main([*arguments, str(tmp_path / "one")]) == 0
    one, two = (Checkpoint.read(tmp_path / name, "hifi-mamba") for name in ("one", "two"))
    assert (one.training[-1]["processes"], two.training[-1]["processes"]) == (1, 2)
    # The leader draws the same batches either way, so only the other's gradients can differ.
    assert (
        one.tensors["readouts.0.project.weight"] - two.tensors["readouts.0.project.weight"]
    ).abs().max() > 1e-4


@pytest.mark.parametrize(
    ("problem", "preset"),
    [
        ("mri", "p1"),
        ("mri", "p2"),
        ("spectral", "narrow"),
        ("spectral", "paper"),
        ("spectral", "shipped"),
        ("spectral", "per-pixel"),
    ],
)
def test_each_preset_trains_and_then_evaluates(tmp_path, problem, preset, request, capsys):
    data, weights = str(request.getfixturevalue(f"{problem}_data")), str(tmp_path / "net")
    small = ["--set", "batch_size=1", *(["--set", "groups=1"] if problem == "mri" else [])]
    assert (
        main(
            [
                "train",
                problem,
                data,
                "-o",
                weights,
                "--preset",
                preset,
                "--steps",
                "2",
                "--json",
                *small,
            ]
        )
        == 0
    )
    trained = json.loads(capsys.readouterr().out)["validations"][-1]["psnr"]
    method = {"mri": "hifi-mamba", "spectral": "per-pixel" if "-" in preset else "m3sr"}[problem]
    assert (
        main(["evaluate", problem, data, "--checkpoint", weights, "--methods", method, "--json"])
        == 0
    )
    assert json.loads(capsys.readouterr().out)[0]["psnr"] == pytest.approx(trained, abs=0.01)


def test_the_quick_recipe_starts_from_zero_filling_and_learns(tmp_path, mri_data, slices, capsys):
    network = hifi.network.build(hifi.network.PRESETS["narrow"])
    start_from_zero_filling(network)
    images = slices / slices.max((1, 2), keepdims=True)
    plain = evaluate(images, 4, method="zero-filled").psnr
    assert evaluate(images, 4, method=network).psnr == pytest.approx(plain, abs=1e-3)
    options = f"--preset narrow --steps 30 --acceleration 4 --set groups=1 --json -o {tmp_path}/x"
    assert main(["train", "mri", str(mri_data), *options.split()]) == 0
    assert json.loads(capsys.readouterr().out)["validations"][-1]["4x"] > plain + 0.1


def test_training_goes_on_from_other_weights_and_overwrites_none(tmp_path, mri_data, capsys):
    start = ["train", "mri", str(mri_data), "--steps", "1", "-o"]
    assert main([*start, str(tmp_path / "a"), *TINY]) == 0
    assert main([*start, str(tmp_path / "b"), "--init", str(tmp_path / "a")]) == 0
    assert len(Checkpoint.read(tmp_path / "b", "hifi-mamba").training) == 2
    assert main([*start, str(tmp_path / "a")]) == 1
    assert "would overwrite" in capsys.readouterr().err


def test_other_weights_take_only_a_config_that_fits_them(tmp_path, mri_data, capsys):
    start = ["train", "mri", str(mri_data), "--steps", "1", "-o"]
    assert main([*start, str(tmp_path / "a"), *TINY]) == 0
    going_on = [*start, str(tmp_path / "b"), "--init", str(tmp_path / "a"), "--set"]
    assert main([*going_on, "width=32"]) == 1
    assert "no longer fit" in capsys.readouterr().err
    assert main([*going_on, "doubt=false"]) == 1
    assert main([*going_on, "refine_phase=false"]) == 0
    before, after = (Checkpoint.read(tmp_path / name, "hifi-mamba").config for name in "ab")
    assert after == before | {"refine_phase": False} != before


def test_training_imports_no_page_or_file_library():
    code = "import sys, freqlab.commands.train, freqlab.commands.evaluate; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    ).stdout.split()
    assert not {
        "gradio",
        "pywt",
        "colour",
        "nibabel",
        "pydicom",
        "h5py",
        "spectral",
        "matplotlib",
    } & set(loaded)
