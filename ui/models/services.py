"""The parts of the backend that the model widgets use."""

from typing import NamedTuple

from backend.inference import Inference
from backend.models.downloads import Downloads
from backend.models.machine import ThisMachine
from backend.models.manager import ModelManager
from backend.tasks import Tasks


class ModelServices(NamedTuple):
    manager: ModelManager
    downloads: Downloads
    machine: ThisMachine
    inference: Inference
    tasks: Tasks
