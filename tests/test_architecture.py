import re

from support import ROOT, run_python

FLOW = ["data", "video", "simulation", "matching", "traffic", "gallery", "layers", "models", "zoo"]
FLOW += ["inference", "serving", "training", "reports", "workflows", "cli"]


def test_a_package_imports_only_from_those_before_it():
    for position, package in enumerate(FLOW):
        for file in (ROOT / "keras_vreid" / package).rglob("*.py"):
            source = file.read_text(encoding="utf-8")
            imported = set(re.findall(r"(?:from|import) keras_vreid(?:\.| import )(\w+)", source))
            assert not imported & set(FLOW[position + 1 :]), file


def test_the_packages_of_tables_and_arrays_import_no_model_library():
    packages = ", ".join(f"keras_vreid.{name}" for name in FLOW[: FLOW.index("layers")])
    program = f"import sys, {packages}, keras_vreid.workflows.linking; print(*sys.modules)"
    assert not {"keras", "tensorflow", "openvino", "pandas"} & set(
        run_python("-c", program).stdout.split()
    )
