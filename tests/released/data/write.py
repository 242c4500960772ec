"""Wrote the files beside it, run on release 0.3.0 (commit 58fc18f) from this folder.

Never run it on a later one: the point of the files is that an old release made them.
"""

import json
from pathlib import Path

import numpy as np
from keras_vreid.inference.shards import Job, write_shard
from support import small_model, traffic

import keras_vreid as vreid
from keras_vreid.data.writing import write_manifest

vectors, sightings = traffic(vehicles=40, cameras=3, size=16, noise=0.3)
vectors = vreid.matching.unit_vectors(vectors)
write_manifest(sightings, Path("sightings.csv"))
vreid.Embeddings(vectors, sightings.path, vreid.read_card().fingerprint).write(
    Path("embeddings.npz")
)
(job := Job(vreid.read_card().fingerprint, "", 64, -(-len(vectors) // 64))).write(Path("shards"))
for number, file in enumerate(job.files(Path("shards"))):
    rows = slice(64 * number, 64 * number + 64)
    write_shard(file, sightings.path[rows], vectors[rows])
vreid.SpatioTemporalModel.fit(vectors, sightings).save("travel.npz")
vreid.calibrate("sightings.csv", "calibration.json", embeddings="embeddings.npz")

pictures = np.random.default_rng(0).integers(0, 256, (6, 4, 4, 3), np.uint8)
with vreid.Gallery("gallery", vreid.Embedder(small_model(), engine="keras")) as gallery:
    times = [f"2026-04-03T10:0{n}:00Z" for n in range(6)]
    gallery.add(list(pictures), vehicle=list("aabbcc"), camera=list("xyxyxy"), time=times)
    in_gallery = gallery.search(list(pictures[:2]), top=4)


def searched(**options):
    return vreid.search(sightings[:3], sightings, embeddings="embeddings.npz", top=3, **options)


results = {
    "plain": searched(),
    "fused": searched(fuse=vreid.SpatioTemporalModel.load("travel.npz")),
    "calibrated": searched(calibration="calibration.json", false_match_rate=0.9),
    "gallery": in_gallery,
}
recorded = {name: [each.to_dict() for each in found] for name, found in results.items()}
Path("matches.json").write_text(json.dumps(recorded))
