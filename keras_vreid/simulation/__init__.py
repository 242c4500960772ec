"""A rendered road network: crops, masks, cameras and times from a seed."""

from keras_vreid.simulation.cameras import Camera
from keras_vreid.simulation.fleet import Vehicle
from keras_vreid.simulation.layouts import save_as_benchmark
from keras_vreid.simulation.traffic import Passage, Road, Traffic, plan_traffic
from keras_vreid.simulation.writer import simulate

__all__ = [
    "Camera",
    "Passage",
    "Road",
    "Traffic",
    "Vehicle",
    "plan_traffic",
    "save_as_benchmark",
    "simulate",
]
