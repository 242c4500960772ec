from support import ROOT, run_python

ON_JAX = [
    "tests/inference/test_transformer.py::test_it_is_stored_and_embeds_on_any_backend",
    "tests/layers",
    "tests/training/test_losses.py",
    "tests/training/test_datasets.py",
    "tests/workflows/test_training.py::test_a_killed_run_resumes_to_the_same_weights[adamw]",
]


def test_layers_losses_and_training_pass_on_jax():
    options = "-q", "-p", "no:cacheprovider"
    result = run_python("-m", "pytest", *options, *ON_JAX, cwd=ROOT, KERAS_BACKEND="jax")
    assert " passed" in result.stdout
