"""Every choice that the encoder offers, and the published recipe as one set of them."""

from dataclasses import dataclass, field
from typing import Literal, get_args, get_type_hints

from platojax.errors import InputError

COMPONENTS = 768
DIMS = 128


def _require(settings: object, prefix: str, ranges: dict[str, tuple[float, float]]) -> None:
    for name, (least, most) in ranges.items():
        value = getattr(settings, name)
        if value is not None and not least <= value <= most:
            raise InputError(f"{prefix}.{name} is {value}; choose a value from {least:g} to {most:g}.")


@dataclass(frozen=True)
class NetworkSettings:
    """The residual network. `steps=0` leaves it out."""

    steps: int = 1000
    hidden: int = 256
    depth: int = 1
    dropout: float = 0.0
    batch: int = 512  # stimuli
    views: int = 2  # showings of each stimulus in a batch
    temperature: float = 0.09
    pull: float = 0.5
    rate: float = 1e-3
    weight_decay: float = 1e-4
    slow_from: int = 1300  # the rate falls to 0.3 of itself here, and again every 100 steps

    def __post_init__(self) -> None:
        sizes = {"steps": (0, 1e7), "hidden": (1, 16384), "depth": (1, 16), "batch": (2, 16384), "views": (2, 16)}
        rates = {"dropout": (0, 0.99), "temperature": (1e-3, 100), "pull": (0, 100), "rate": (0, 1)}
        _require(self, "encoder.network", {**sizes, **rates, "weight_decay": (0, 100), "slow_from": (0, 1e7)})


@dataclass(frozen=True)
class Settings:
    """How one subject's trials become embeddings. `None` leaves a number to the data."""

    seed: int = 0
    clip: float = 0.0005  # share of training trials clipped at each end of each voxel
    remove_runs: Literal["auto", "always", "never"] = "auto"  # auto spares the means of a blocked design
    run_ridge: float = 1e-3
    between_runs: bool = True  # repeats count only when they lie in different runs
    standardize: bool = True  # each voxel's own scale is ignored
    reliability: Literal["signal_to_noise", "correlation", "none"] = "signal_to_noise"  # what weights a voxel
    components: int | None = None  # principal components; None is COMPONENTS, or the rank if that is less
    oversample: int = 128  # further directions that PCA carries; as many as trials or voxels makes it exact
    passes: int | None = None  # times that PCA reads the voxels; None chooses by the shape
    mcca: Literal["pooled", "per_view", "none"] = "pooled"
    shrinkage: float | None = None  # pooled: multiplies the ridge that suits the number of trials
    view_ridge: float = 0.1  # per_view: regularisation of each view
    distill_ridge: float = 0.5  # per_view: ridge from the views' projections to one
    dims: int | None = None  # None is DIMS at most
    validation: float = 0.1  # share of the repeated training stimuli that chooses dims and stops the network
    network: NetworkSettings = field(default_factory=NetworkSettings)

    def __post_init__(self) -> None:
        sizes = {"components": (1, 16384), "oversample": (0, 16384), "passes": (2, 100), "dims": (1, 16384)}
        ridges = {"run_ridge": (0, 1e9), "shrinkage": (0, 1e9), "view_ridge": (1e-6, 1), "distill_ridge": (0, 1e9)}
        shares = {"clip": (0, 0.25), "validation": (0, 0.5)}
        _require(self, "encoder", {"seed": (0, 2**32 - 1), **sizes, **ridges, **shares})
        for name in ("remove_runs", "reliability", "mcca"):
            choices = get_args(get_type_hints(Settings)[name])
            if getattr(self, name) not in choices:
                raise InputError(f"encoder.{name} is {getattr(self, name)!r}; choose one of {', '.join(choices)}.")


PAPER = Settings(
    remove_runs="always",
    between_runs=False,
    standardize=False,
    reliability="correlation",
    mcca="per_view",
    validation=0.0,
    network=NetworkSettings(steps=2000, hidden=768, dropout=0.1, views=3, rate=1e-4),
)
