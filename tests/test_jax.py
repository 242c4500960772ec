from support import ROOT, run_python

# Whole runs on JAX, and resuming them, are in tests/training/test_replicas.py.
ON_JAX = [
    "tests/inference/test_transformer.py::test_it_is_stored_and_embeds_on_any_backend",
    "tests/layers",
    "tests/training/test_losses.py",
    "tests/training/test_datasets.py",
]
# One mixed precision covers a layer's code for this backend. The others run on TensorFlow.
SELECTED = "not (fits_and_reloads and not mixed_bfloat16)"


def test_layers_losses_and_datasets_pass_on_jax():
    options = "-q", "-n0", "-p", "no:cacheprovider", "-k", SELECTED
    # The models are tiny, so nearly all of the time would go to optimizing their compiled code.
    environment = {"KERAS_BACKEND": "jax", "JAX_DISABLE_MOST_OPTIMIZATIONS": 1}
    result = run_python("-m", "pytest", *options, *ON_JAX, cwd=ROOT, **environment)
    assert " passed" in result.stdout
