"""One subject's trials to embeddings, learned from repeated showings."""

from platojax.encoder.fit import check, estimate, fit_and_encode, fit_encoder
from platojax.encoder.mcca import MCCA, mcca
from platojax.encoder.model import Encoder, decode, encode
from platojax.encoder.settings import PAPER, NetworkSettings, Settings

__all__ = [
    "MCCA",
    "PAPER",
    "Encoder",
    "NetworkSettings",
    "Settings",
    "check",
    "decode",
    "encode",
    "estimate",
    "fit_and_encode",
    "fit_encoder",
    "mcca",
]
