"""Editors and type checkers see the public names, although those load lazily."""

import re

from support import ROOT, run_python

import keras_vreid as vreid

PACKAGES = ("data", "inference", "layers", "matching", "models", "simulation", "training", "zoo")


def test_mypy_knows_every_public_name_and_rejects_a_misspelt_one(tmp_path):
    names = [f"vreid.{name}" for name in vreid.__all__]
    names += [f"vreid.{p}.{name}" for p in PACKAGES for name in getattr(vreid, p).__all__]
    lines = ["import keras_vreid as vreid", *(f"reveal_type({name})" for name in names)]
    lines += ["vreid.Embeder", "vreid.training.ArcFase", "vreid.Embedder().embed_boxes()"]
    (tmp_path / "use.py").write_text("\n".join(lines))
    options = "--follow-imports=silent", "--no-warn-unused-configs"
    report = run_python("-m", "mypy", *options, tmp_path / "use.py", cwd=ROOT, check=False).stdout
    revealed = dict(zip(names, re.findall(r'Revealed type is "(.*)"', report), strict=True))
    assert [name for name, kind in revealed.items() if kind == "Any"] == []
    errors = re.findall(r"error: (.*)", report)
    assert len(errors) == 3, errors
    for error, expected in zip(errors, ("Embeder", "ArcFase", "Missing positional"), strict=True):
        assert expected in error


def test_importing_the_package_loads_no_library():
    modules = run_python("-c", "import keras_vreid, sys; print(*sys.modules)").stdout.split()
    assert not {"numpy", "keras", "openvino"} & set(modules)
