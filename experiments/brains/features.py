"""Models' features of the stimuli: from files, or from images and captions through Hugging Face models."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from itertools import batched
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from experiments.baselines.linear import Rows, ridge
from experiments.brains.study import Cohort, Study, rows_of
from platojax import data
from platojax.data import nsd, tables
from platojax.data.simulate import Simulation, stimulus_features
from platojax.data.split import Ids
from platojax.errors import InputError
from platojax.progress import Progress

_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")


@dataclass(frozen=True)
class Features:
    """Attributes:
    path: a folder with one file a model, laid out as a cohort of embeddings in that `format`.
    vision, language: names of Hugging Face models, or their folders.
    images: a folder of pictures named after their stimuli. NSD's own file needs none.
    captions: a table with the columns stimulus and caption or, for NSD, the folder of COCO's 2017 annotations.
    """

    path: str | None = None
    format: Literal["folder", "embeddings"] = "folder"
    vision: tuple[str, ...] = ()
    language: tuple[str, ...] = ()
    images: str | None = None
    captions: str | None = None


def embed_images(model: str, images: Iterable[np.ndarray]) -> Rows:
    """The last layer's class token or, in a model with no tokens, its pooled output."""
    import torch
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel

    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    prepare = AutoImageProcessor.from_pretrained(model)
    network = AutoModel.from_pretrained(model, use_safetensors=True).to(device)
    network, found = getattr(network, "vision_model", network), []
    with torch.inference_mode():
        for batch in batched(map(Image.fromarray, images), 32, strict=False):
            output = network(prepare(list(batch), return_tensors="pt").pixel_values.to(device))
            last = output.last_hidden_state
            pooled = last[:, 0] if last.ndim == 3 else output.pooler_output.flatten(1)
            found.append(pooled.float().cpu().numpy().copy())  # a view would keep every token in memory
    return np.concatenate(found)


def embed_captions(model: str, captions: list[list[str]]) -> Rows:
    """The mean embedding of each stimulus's captions."""
    from sentence_transformers import SentenceTransformer

    network = SentenceTransformer(model, model_kwargs={"use_safetensors": True})
    rows = network.encode([caption for own in captions for caption in own])
    return np.stack([own.mean(axis=0) for own in np.split(rows, np.cumsum([len(own) for own in captions])[:-1])])


def _look_up(known: pd.DataFrame | pd.Series, stimuli: Ids, source: object) -> Any:
    """Rows by id, whether the ids were read as numbers or as text."""
    known, wanted = known.rename(index=str), pd.Index(stimuli.astype(str))
    if len(absent := wanted.difference(known.index)):
        raise InputError(f"{source} lacks stimulus {absent[0]} ({len(absent)} in all). Give it every one in the data.")
    if known.index.has_duplicates:
        raise InputError(f"{source} has stimulus {known.index[known.index.duplicated()][0]} twice. Keep one.")
    return known.loc[wanted]


def read_images(study: Study, features: Features, stimuli: Ids) -> Iterator[np.ndarray]:
    from PIL import Image

    if features.images:
        found = [path for path in Path(features.images).expanduser().iterdir() if path.suffix.lower() in _PICTURES]
        paths = _look_up(pd.Series(found, [path.stem for path in found]), stimuli, features.images)
        return (np.asarray(Image.open(path).convert("RGB")) for path in paths)
    if study.settings.data.format != "nsd":
        raise InputError("features.vision needs features.images, a folder of pictures named after their stimuli.")
    return nsd.read_images(str(study.settings.data.path), stimuli)


def read_captions(study: Study, features: Features, stimuli: Ids) -> list[list[str]]:
    if not features.captions:
        raise InputError("features.language needs features.captions: a table or, for NSD, COCO's annotations.")
    if study.settings.data.format == "nsd" and Path(features.captions).expanduser().is_dir():
        return nsd.read_captions(str(study.settings.data.path), features.captions, stimuli)
    table = tables.read_table(features.captions, as_text=lambda name: True)
    ids, text = (table.iloc[:, tables.find_column(table, name, features.captions)] for name in ("stimulus", "caption"))
    return _look_up(text.dropna().groupby(ids).agg(list), stimuli, features.captions).tolist()


def _simulated_model(simulation: Simulation) -> Rows:
    """A model that knows the true code in part: warped, saturated and with noise of its own."""
    code, rng = stimulus_features(simulation), np.random.default_rng(simulation.seed)
    seen = np.tanh(code @ rng.normal(size=(code.shape[1], 2 * code.shape[1])))
    return seen + 0.5 * rng.normal(size=seen.shape)


def load_features(study: Study, features: Features) -> dict[str, pd.DataFrame]:
    """For each model, a row for each of the cohort's stimuli. A simulated cohort has a simulated model."""
    stimuli = np.unique(np.concatenate([subject.stimulus for subject in study.cohort.values()]))
    found: dict[str, Any] = {}
    if features.path:
        for name, model in data.load_cohort(features.path, data.Settings(features.format)).items():
            if model.embedding is None:
                raise InputError(f"{model.source} has no `embedding`. Save the model's features under that name.")
            found[name] = _look_up(pd.DataFrame(model.embedding, model.stimulus), stimuli, model.source).to_numpy()
    if (features.vision or features.language) and not find_spec("sentence_transformers"):
        raise InputError("Hugging Face models need more packages. Run uv sync --inexact --extra features.")
    captions = read_captions(study, features, stimuli) if features.language else []
    images = partial(read_images, study, features, stimuli)
    checksums = [zlib.crc32(image.tobytes()) for image in images()] if features.vision else []

    def extract(name: str) -> Rows:
        def compute(progress: Progress) -> Rows:
            progress(f"features of {len(stimuli):,} stimuli")
            return embed_images(name, images()) if name in features.vision else embed_captions(name, captions)

        return study.stages.once("features", name, lambda: (name, checksums, captions), compute)

    found |= {Path(name).name: extract(name) for name in (*features.vision, *features.language)}
    if not found and not study.settings.data.path:
        found["simulated model"] = _simulated_model(study.settings.data.simulate)[stimuli]
    return {name: pd.DataFrame(rows, stimuli) for name, rows in found.items()}


def guided(study: Study, encoded: Cohort, model: pd.DataFrame) -> Cohort:
    """Every trial in a model's space, by ridge regression on the subject's training trials."""

    def regress(subject: data.Subject) -> data.Subject:
        train, rows = study.training(subject), rows_of(subject)
        return replace(subject, embedding=ridge(rows[train], model.loc[subject.stimulus[train]].to_numpy())(rows))

    return {name: regress(subject) for name, subject in encoded.items()}
