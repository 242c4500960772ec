"""Connects to a Ray cluster, and sizes a pool of workers for it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from keras_vreid.errors import InputError
from keras_vreid.internals import start_ray


def a_worker_a_node(ray: Any, tasks: int) -> dict[str, Any]:
    """A worker uses every core of its machine. With GPUs, there is a worker for each."""
    nodes = [
        node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")
    ]
    if not nodes:
        raise InputError("The Ray cluster has no node with CPUs. Start its workers first.")
    if gpus := int(sum(node.get("GPU", 0) for node in nodes)):
        workers, needs = gpus, {"num_gpus": 1}
    else:
        cores = min(node["CPU"] for node in nodes)
        workers, needs = sum(int(node["CPU"] // cores) for node in nodes), {"num_cpus": cores}
    return {"compute": ray.data.ActorPoolStrategy(size=min(workers, tasks)), **needs}


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yields the `ray` module, connected. "local" starts a cluster on this machine alone."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        # Despite its name, this keeps Ray on loopback on Linux too. It is read on import.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    try:
        import ray
        import ray.data
    except ImportError as error:
        raise InputError('Running on Ray needs: pip install ".[ray]"') from error
    if ray.is_initialized():
        yield ray
        return
    settings: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        start_ray(address, **settings)
    except InputError:
        raise
    except (ConnectionError, ValueError) as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}") from error
    try:
        ray.data.DataContext.get_current().enable_progress_bars = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        yield ray
    finally:
        ray.shutdown()
