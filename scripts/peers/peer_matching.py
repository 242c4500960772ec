"""In the peers' environment: times fast-reid's evaluator, or torchreid's re-ranking.

peer_matching.py evaluate|rerank FOLDER
"""

import json
import resource
import runpy
import shutil
import statistics
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np


def source_of(package: str, file: str) -> Path:
    """Finds a peer's file without importing its package, whose memory is not the job's."""
    return Path(find_spec(package).origin).parent / file


def evaluate(folder: Path, case: dict[str, np.ndarray]) -> dict[str, object]:
    shutil.copy(source_of("fastreid", "evaluation/rank_cylib/rank_cy.pyx"), folder)
    build = (
        "import numpy, setuptools, Cython.Build as b; setuptools.setup(include_dirs="
        "[numpy.get_include()], ext_modules=b.cythonize('rank_cy.pyx'))"
    )
    command = [sys.executable, "-c", build, "build_ext", "--inplace"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    sys.path.insert(0, str(folder))
    from rank_cy import evaluate_cy

    labels = [case[f"{side}_{name}"] for name in ("vehicles", "cameras") for side in "qg"]
    distances, times = np.load(folder / "distances.npy"), []
    for _ in range(7):
        began = time.perf_counter()
        cmc, precisions, _ = evaluate_cy(distances, *labels, 50, False)
        times.append(time.perf_counter() - began)
    scores = {"mAP": float(np.mean(precisions, dtype=np.float64)), "cmc": np.asarray(cmc).tolist()}
    return {"seconds": statistics.median(times), **scores}


def rerank(folder: Path, case: dict[str, np.ndarray]) -> dict[str, object]:
    re_ranking = runpy.run_path(source_of("torchreid", "reid/utils/rerank.py"))["re_ranking"]
    q, g = case["q"], case["g"]
    began = time.perf_counter()
    distances = re_ranking(
        *(np.sqrt(np.maximum(2 - 2 * a @ b.T, 0)) for a, b in ((q, g), (q, q), (g, g)))
    )
    seconds = time.perf_counter() - began
    np.save(folder / "reranked.npy", distances)
    return {"seconds": seconds, "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024}


if __name__ == "__main__":
    job, folder = {"evaluate": evaluate, "rerank": rerank}[sys.argv[1]], Path(sys.argv[2])
    print(json.dumps(job(folder, dict(np.load(folder / "case.npz")))))
