"""`vreid embed --ray`: the same `Embedder` on every node of a Ray cluster."""

from __future__ import annotations

import hashlib
import logging
import os
import pickle
import shutil
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from keras_vreid.atomic import require_unused, staging_folder
from keras_vreid.data.reading import Data, read_input
from keras_vreid.data.shards import JOB_FILE, Job, is_current, rows_in, write_shard
from keras_vreid.data.stored_table import root_from
from keras_vreid.errors import InputError
from keras_vreid.inference import packing
from keras_vreid.inference.embedder import Embedder
from keras_vreid.model_choice import AnyModel, ModelChoice
from keras_vreid.progress import progress_bar
from keras_vreid.workflows.ray_cluster import a_worker_a_node, connected

logger = logging.getLogger(__name__)


def embed_on_ray(
    data: Data,
    out: str | os.PathLike[str],
    model: AnyModel = "default",
    *,
    address: str = "local",
    shard_size: int = 8192,
    skip_bad: bool = False,
) -> int:
    """Embeds images on a Ray cluster, into Parquet shards. A rerun skips finished shards.

    Args:
        data: A table, a folder of images or a benchmark.
        out: The shards' folder. Every node must see it, and the images, at the same paths.
        model: A preset, a run, a model or an `Embedder`.
        address: "local" starts a cluster on this machine alone, and "auto" finds a running one.
            It is not used if Ray is already connected.
        shard_size: Images in a shard.
        skip_bad: Logs unreadable images and goes on without them.

    Returns:
        How many rows the shards hold.
    """
    if shard_size < 1:
        raise InputError(f"`shard_size` must be 1 or more. Received {shard_size}.")
    sightings, folder = read_input(data, skip_bad=skip_bad), Path(out).absolute()
    embedder = ModelChoice.of(model).load()
    digest = hashlib.sha256(os.fsencode(sightings.root.resolve()))
    for path in sightings.path:
        digest.update(b"\0" + os.fsencode(path))
    starts = range(0, len(sightings), shard_size)
    job = Job(embedder.fingerprint, digest.hexdigest()[:32], shard_size, len(starts))
    if not (folder / JOB_FILE).exists():
        require_unused(folder)
    else:
        earlier = Job.read(folder)
        for name in ("fingerprint", "data", "shard_size"):
            if getattr(earlier, name) != getattr(job, name):
                raise InputError(
                    f"{out} holds a job with another {name.replace('_', ' ')}. "
                    "Choose another folder."
                )
    replace(job, clock=sightings.clock, root=root_from(folder, sightings)).write(folder)

    files = job.files(folder)
    parts = {
        file: sightings[np.arange(s, min(s + shard_size, len(sightings)))]
        for file, s in zip(files, starts, strict=True)
    }
    if waiting := [file for file in files if not is_current(file, parts[file])]:
        logger.info(f"Embedding {len(waiting)} of {len(files)} shard(s).")
        with (
            # Ray reports a lost worker on standard output, which is for results.
            redirect_stdout(sys.stderr),
            connected(address) as ray,
            staging_folder(folder / "model") as shared,
            progress_bar(len(waiting), "Embedding", "shard") as bar,
        ):
            location = packing.write_out(packing.pack(embedder), shared)
            tasks = [{"file": str(file), "rows": pickle.dumps(parts[file])} for file in waiting]
            work = ray.data.from_items(tasks, override_num_blocks=len(tasks)).map_batches(
                _Worker,
                batch_size=None,
                fn_constructor_args=(location, embedder.options, skip_bad),
                **a_worker_a_node(ray, len(tasks)),
            )
            for result in work.iter_rows():
                if result["error"]:
                    raise InputError(
                        f"{result['error']}\nThe finished shards are kept, "
                        "and a rerun goes on from them."
                    )
                if result["skipped"]:
                    logger.warning(result["skipped"])
                bar.update()
    for leftover in folder.glob(".partial-*"):
        (shutil.rmtree if leftover.is_dir() else os.unlink)(leftover)
    if None in (counts := [rows_in(file) for file in files]):
        raise InputError(f"Some shards did not appear in {out}. Every node must share its disk.")
    if not (total := sum(filter(None, counts))):
        raise InputError(f"No image of {sightings.source} can be read.")
    return total


class _Worker:
    """Writes whole shards, so a task that Ray repeats replaces its file and adds no row."""

    def __init__(self, model: str, options: dict[str, Any], skip_bad: bool) -> None:
        self._embedder, self._skip_bad = Embedder(model, **options), skip_bad

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        skipped, errors = [], []
        for file, pickled in zip(batch["file"], batch["rows"], strict=True):
            # From this job's own driver, through Ray, which sends all of its work in this way.
            sightings = pickle.loads(pickled)
            try:
                rows, vectors = self._embedder.embed_readable(sightings, skip_bad=self._skip_bad)
                write_shard(Path(file), sightings[rows], vectors)
                skipped += [
                    f"Skipped: {path} cannot be read." for path in np.delete(sightings.path, rows)
                ]
            except InputError as error:
                # Returned, not raised, so that the user gets a message and no remote traceback.
                errors.append(str(error))
        return {"skipped": ["\n".join(skipped)], "error": ["\n".join(errors)]}
