"""Times scoring, re-ranking and fusion on stand-in embeddings, beside the peers. Linux only."""

import sys
from collections.abc import Iterator

import numpy as np

import keras_vreid as vreid
from keras_vreid.data.labels import label_codes
from keras_vreid.matching import unit_vectors
from keras_vreid.simulation import plan_traffic
from scripts.benchmarks import Bench, Row
from scripts.harness import median_seconds, run_measured, run_peer, seconds

VALUES = 512
RERANK_ALONE = (
    "import sys, time, numpy, keras_vreid; case = dict(numpy.load(sys.argv[1])); times = []\n"
    "for _ in range(3):\n"
    "    began = time.perf_counter(); keras_vreid.rerank(case['q'], case['g'])\n"
    "    times.append(time.perf_counter() - began)\n"
    "print(sorted(times)[1])"
)


def stand_in(
    queries: int, gallery: int, cameras: int, frames: int
) -> tuple[np.ndarray, vreid.Sightings]:
    """Returns simulated traffic, with embeddings that mix body, vehicle, camera and noise."""
    rng, count = np.random.default_rng(0), queries + gallery
    vehicles = count // frames // 3
    plan = plan_traffic(vehicles=vehicles, cameras=cameras, minutes=max(60, vehicles))
    passages = [plan.passages[n % len(plan.passages)] for n in np.arange(count) // frames]
    columns = {name: [getattr(p, name) for p in passages] for name in ("vehicle", "camera", "time")}
    vehicle, vectors = label_codes(columns["vehicle"]), np.zeros((count, VALUES), np.float32)
    parts = (
        vehicle % (vehicles // 8),
        vehicle,
        label_codes(columns["camera"]),
        np.arange(count) // frames,
        np.arange(count),
    )
    for weight, codes in zip((0.7, 0.33, 0.3, 0.9, 0.5), parts, strict=True):
        vectors += weight * rng.standard_normal((codes.max() + 1, VALUES), np.float32)[codes]
    columns["time"] += 0.2 * (np.arange(count) % frames)
    split = rng.permutation(np.repeat(["query", "gallery"], [queries, gallery]))
    names = (f"{row}.jpg" for row in range(count))
    return unit_vectors(vectors), vreid.Sightings(names, split=split, **columns)


def measure(bench: Bench) -> Iterator[Row]:
    peer_python, folder = bench.peer_python, bench.scratch
    vectors, data = stand_in(*bench.size((1678, 11_579), (100, 800)), cameras=20, frames=6)
    case = {}
    for side, rows in (("q", data.split == "query"), ("g", data.split == "gallery")):
        case[side] = vectors[rows]
        for name in ("vehicle", "camera"):
            case[f"{side}_{name}s"] = label_codes(getattr(data, name))[rows]
    labels = [case[f"{side}_{name}"] for name in ("vehicles", "cameras") for side in "qg"]
    # The peer breaks ties at random, so each row is spread to distinct values in the same order.
    distances = (-case["q"] @ case["g"].T).argsort(axis=1).argsort(axis=1).astype(np.float32)
    np.savez(folder / "case.npz", **case)
    np.save(folder / "distances.npy", distances)

    peer = run_peer(peer_python, "peer_matching.py", "evaluate", folder)
    ours = median_seconds({"": lambda: vreid.evaluate(distances, *labels).cmc}, 7)[""]
    scores = vreid.evaluate(distances, *labels)
    gap = max(abs(scores.mAP - peer["mAP"]), np.abs(scores.cmc - peer["cmc"]).max())
    rows = [
        ["`evaluate`", "fast-reid, Cython", peer["seconds"], ours, f"scores differ by {gap:.0e}"]
    ]

    peer = run_peer(peer_python, "peer_matching.py", "rerank", folder)
    output, _, peak = run_measured([sys.executable, "-c", RERANK_ALONE, folder / "case.npz"])
    results = np.load(folder / "reranked.npy"), vreid.rerank(case["q"], case["g"])
    notes = "mAP {1:.2f} against {0:.2f}".format(
        *(100 * vreid.evaluate(d, *labels).mAP for d in results)
    )
    notes += f"; {peak / 1e6:.0f} MB against {peer['peak'] / 1e6:.0f}"
    rows.append(["`rerank`", "torchreid", peer["seconds"], float(output), notes])

    for job, peer_name, theirs, ours, note in rows:
        given = f"{len(case['q']):,} queries x {len(case['g']):,}, simulated"
        yield Row(
            job, given, f"{ours:.3f} s; {note}", f"{peer_name}: {theirs:.3f} s", theirs / ours
        )
    time = seconds(lambda: vreid.evaluate_embeddings(vectors, data, fuse=True))
    yield Row("fit fusion, and score with it", given, f"{time:.2f} s")
