import csv
import socket
import subprocess
import sys

import numpy as np
import pytest
from support import run_python, run_vreid

import keras_vreid as vreid

RECIPE = """
epochs = 2
precision = "float32"
[optimizer]
name = "sgd"
learning_rate = 0.02
[validation]
keep = "last"
"""
LOSSES = {
    "metric": "[batches]\nsize = 8\n[loss]\ntriplet = 1.0\nidentification = 1.0\n",
    "siamese": '[batches]\nsize = 8\nkind = "pairs"\n[loss]\nverification = 1.0\n'
    "identification = 1.0\n",
}
# Trains by each recipe in a folder. In a cluster, the last run stops after an epoch, as if killed.
BOTH_RECIPES = """
import contextlib, sys, keras_vreid as vreid
data, model, folder, address, rank = sys.argv[1:]
distribution = vreid.join_cluster(address, 2, int(rank)) if address else None
import keras
def stop(*_):
    raise KeyboardInterrupt
for name in ("siamese", "metric"):
    stops = [keras.callbacks.LambdaCallback(on_epoch_end=stop)] * bool(address and name == "metric")
    recipe, out = f"{folder}/{name}.toml", f"{folder}/{name}-{rank}"
    with contextlib.suppress(KeyboardInterrupt):
        vreid.train(model, data, recipe, out=out, distribution=distribution, callbacks=stops)
"""


def history(run):
    with (run / "history.csv").open() as stream:
        return np.array(
            [[float(row["loss"]), float(row["val_mAP"])] for row in csv.DictReader(stream)]
        )


def assert_same_run(one, other):
    np.testing.assert_allclose(history(one), history(other), rtol=2e-3)
    for first, second in zip(
        *(vreid.from_preset(run).get_weights() for run in (one, other)), strict=True
    ):
        np.testing.assert_allclose(first, second, atol=2e-3)


@pytest.fixture(params=LOSSES)
def options(request, tmp_path, small_model_folder):
    (tmp_path / "recipe.toml").write_text(RECIPE + LOSSES[request.param])
    return ["--model", str(small_model_folder), "--recipe", str(tmp_path / "recipe.toml")]


def test_two_replicas_train_as_one_does(site, options, tmp_path):
    vreid.train(options[1], site, options[3], out=tmp_path / "one")
    result = run_vreid("train", site.source, "-o", tmp_path / "two", *options, "--devices", 2)
    assert "on 2 replicas" in result.stderr
    assert_same_run(tmp_path / "one", tmp_path / "two")


def in_two_processes(arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    workers = [
        subprocess.Popen(
            [sys.executable, *map(str, arguments(address, rank))], stderr=subprocess.PIPE, text=True
        )
        for rank in range(2)
    ]
    try:
        messages = [worker.communicate(timeout=1200)[1] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0], messages
    return messages


@pytest.mark.skipif(sys.platform != "linux", reason="several processes are run on Linux only")
@pytest.mark.slow
def test_two_processes_train_and_resume_as_one_does(
    site, small_model_folder, tmp_path, monkeypatch
):
    for name, losses in LOSSES.items():
        (tmp_path / f"{name}.toml").write_text(RECIPE + losses)
    # The model is tiny, so nearly all of the time would go to optimizing its compiled code.
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    script = "-c", BOTH_RECIPES, site.source, small_model_folder, tmp_path
    run_python(*script, "", "alone", KERAS_BACKEND="jax")
    in_two_processes(lambda address, rank: [*script, address, rank])
    command = "-m", "keras_vreid", "train", site.source, "--model", small_model_folder
    command += "--recipe", tmp_path / "metric.toml", "--workers", 2
    messages = in_two_processes(
        lambda address, rank: [
            *command,
            *("-o", tmp_path / f"metric-{rank}", "--coordinator", address, "--rank", rank),
        ]
    )
    assert all("after epoch 1" in each for each in messages)
    for name in LOSSES:
        assert not (tmp_path / f"{name}-1").exists()
        assert_same_run(tmp_path / f"{name}-alone", tmp_path / f"{name}-0")


def test_a_batch_that_does_not_divide_is_refused():
    from keras_vreid.training.replicas import Replicas

    with pytest.raises(vreid.InputError, match="3 pairs does not divide"):
        Replicas(count=2).share(6, in_pairs=True)
    assert list(Replicas(count=2, workers=2, rank=1).share(8, in_pairs=True)(8)) == [2, 3, 6, 7]
