import re

from support import ROOT

FLOW = ["data", "video", "simulation", "matching", "traffic", "gallery", "layers", "models", "zoo"]
FLOW += ["inference", "serving", "training", "reports", "workflows", "cli"]


def test_a_package_imports_only_from_those_before_it():
    for position, package in enumerate(FLOW):
        for file in (ROOT / "keras_vreid" / package).rglob("*.py"):
            source = file.read_text(encoding="utf-8")
            imported = set(re.findall(r"(?:from|import) keras_vreid(?:\.| import )(\w+)", source))
            assert not imported & set(FLOW[position + 1 :]), file
