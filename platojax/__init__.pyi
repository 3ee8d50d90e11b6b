from . import alignment, crm, data, encoder, linalg, metrics, pipeline, report
from .alignment import SharedSpace, add_subject, align, to_shared, translate
from .data import Subject, load_cohort, write_map
from .data.simulate import Simulation, simulate_cohort, simulate_embeddings
from .data.split import SplitSettings
from .encoder import Encoder, decode, encode, fit_encoder
from .errors import InputError
from .model import Model
from .pipeline import apply, fit, predict
from .store import load, save

__all__ = [
    "Encoder", "InputError", "Model", "SharedSpace", "Simulation", "SplitSettings", "Subject", "add_subject", "align",
    "alignment", "apply", "crm", "data", "decode", "encode", "encoder", "fit", "fit_encoder", "linalg", "load",
    "load_cohort", "metrics", "pipeline", "predict", "report", "save", "simulate_cohort", "simulate_embeddings",
    "to_shared", "translate", "write_map",
]  # fmt: skip
