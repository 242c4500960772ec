"""Package layout. The metadata is in pyproject.toml."""

from setuptools import find_packages, setup

# The presets sit at the top of the repository, and install inside the package.
PRESETS = "keras_vreid.saved_models"

setup(
    packages=[*find_packages(include=["keras_vreid*"]), PRESETS],
    package_dir={PRESETS: "saved_models"},
    package_data={
        PRESETS: ["*.json", "*/*.json", "*/*.safetensors"],
        "keras_vreid": ["py.typed", "*.pyi"],
        "keras_vreid.reports": ["templates/*"],
        "keras_vreid.training": ["recipes/*.toml", "*.pyi"],
    },
    include_package_data=False,
)
