"""Simulated data with known answers, for the experiments, the benchmark and the tests. Rows are observations."""

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy import signal

type Table = Float[np.ndarray, "rows columns"]


def autocorrelated(rng: np.random.Generator, rows: int, memories: ArrayLike) -> Table:
    """Stationary AR(1) columns of variance one, with these correlations between neighbouring rows."""
    return np.column_stack(
        [
            signal.lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=rows), zi=[phi * rng.normal()])[0]
            for phi in np.asarray(memories)
        ]
    )


def linear_maps(rng: np.random.Generator, noise: float, p: int = 10, q: int = 10, rows: int = 10_000) -> list[Table]:
    """Figure 2a-c: Cxx, Cyy, Cxy and Dxy, for y = Mx + noise and a control whose map is mostly M."""
    x, s = rng.normal(size=(2, rows, p))
    shared, other = rng.normal(size=(2, p, q))
    y, t = x @ shared + noise * rng.normal(size=(rows, q)), s @ (0.25 * other + 0.75 * shared)
    return [x.T @ x, y.T @ y, x.T @ y, s.T @ t]


def hidden_square(rng: np.random.Generator, channels: int = 100) -> tuple[Table, Table, np.ndarray, np.ndarray]:
    """Figure 2d-f: two views, the square wave on every tenth channel, and the sinusoid on all."""
    time = np.arange(1, 2001)
    square, sinusoid = np.sign(np.sin(time / 100)), np.sin(time / 10)
    planted = 2 * sinusoid[:, None] + np.outer(square, np.arange(channels) % 10 == 0)
    x, y = rng.normal(size=(2, 2000, channels)) + planted
    return x, y, square, sinusoid


def word_features(rng: np.random.Generator, words: list[str], width: int) -> Table:
    """A random vector for each distinct word, plus a context that fades faster in some features than in others."""
    distinct, which = np.unique(words, return_inverse=True)
    context = autocorrelated(rng, len(words), np.linspace(0.95, 0.1, width))
    return 0.5 * rng.normal(size=(len(distinct), width))[which] + context


def electrodes(
    rng: np.random.Generator, onsets: np.ndarray, features: Table, rate: float, channels: int, anticipation: float
) -> Table:
    """Autocorrelated noise, plus a response 0.1 to 0.5 s after each onset.

    With `anticipation`, a second response of that relative size comes 0.5 to 0.1 s before the onset. Without it, the
    signal holds only words that have begun.
    """
    samples = int((onsets[-1] + 5) * rate)
    impulses = np.zeros((samples, features.shape[1]))
    np.add.at(impulses, np.rint(onsets * rate).astype(int), features)
    after, before = rng.normal(size=(2, features.shape[1], channels)) / np.sqrt(features.shape[1])
    delays = np.arange(-round(0.5 * rate), round(0.5 * rate) + 1) / rate
    recording = 3 * autocorrelated(rng, samples, np.full(channels, np.exp(-10 / rate)))
    for peak, weights in ((0.3, after), (-0.3, anticipation * before)):
        bump = np.cos(np.pi / 2 * np.clip((delays - peak) / 0.2, -1, 1)) ** 2
        recording += signal.oaconvolve(impulses @ weights, bump[:, None], mode="same", axes=0)
    return recording


def nested_labels() -> dict[str, np.ndarray]:
    """Figure 4's design: 2 schemas x 2 places x 2 characters x 3 runs."""
    trial = np.arange(24)
    return {"schema": trial // 12, "context": trial // 6, "episode": trial // 3, "run": trial % 3}


def nested_patterns(
    rng: np.random.Generator, schema: float, context: float, episode: float, voxels: int = 535
) -> Table:
    """Unit noise, plus a pattern of the given size for each schema, context and episode."""
    labels, sizes = nested_labels(), {"schema": schema, "context": context, "episode": episode}
    planted = sum(size * rng.normal(size=(8, voxels))[labels[level]] for level, size in sizes.items())
    return rng.normal(size=(24, voxels)) + planted


def coupled_theta(rng: np.random.Generator, frames: int, bins: int) -> tuple[Table, Table, np.ndarray, np.ndarray]:
    """Figure 5: two log spectrograms, their frequencies, and a distance that their shared theta power follows.

    A much stronger shared hum waxes and wanes at 60 Hz.
    """
    frequencies = np.linspace(0, 100, bins)
    distance, drive, hum = autocorrelated(rng, frames, [0.95, 0.8, 0.95]).T
    theta = np.outer(0.4 * distance + 0.9 * drive, 0.7 * np.exp(-0.5 * ((frequencies - 8) / 2.5) ** 2))
    mains = np.outer(hum, 4 * np.exp(-0.5 * ((frequencies - 60) / 2) ** 2))
    x, y = rng.normal(size=(2, frames, bins)) + theta + mains
    return x, y, frequencies, distance


def humming(rng: np.random.Generator, rate: float, mains: float) -> Table:
    """Three channels that share a slow signal, and line noise that waxes and wanes."""
    slow, swell = autocorrelated(rng, 6000, [0.98, 0.999]).T
    hum = np.exp(swell) * np.sin(2 * np.pi * mains * np.arange(6000) / rate)
    return rng.normal(size=(6000, 3)) + 3 * (slow + hum)[:, None]


def listeners(rng: np.random.Generator) -> tuple[np.ndarray, Table]:
    """Four subjects x 360 volumes x 5 regions that follow a story and its sound power; and that power for each."""
    sound, story = autocorrelated(rng, 360, [0.8, 0.8]).T
    bold = np.outer(sound, [1, 0.5, 0, 0, 0]) + np.outer(story, [0, 0.5, 0.5, 0, 0]) + rng.normal(size=(4, 360, 5))
    return bold, np.tile(sound, (4, 1))


def few_columns(rng: np.random.Generator) -> tuple[Table, Table, Table]:
    """Two views of 150 rows x 400 columns that share a signal on the first three and a hum on the last; the hum."""
    (x, y), (shared, hum), column = rng.normal(size=(2, 150, 400)), rng.normal(size=(2, 150, 1)), np.arange(400)
    both = 1.2 * shared * (column < 3) + 2 * hum * (column >= 397)
    return x + both, y + both, hum


def curved(rng: np.random.Generator) -> list[Table]:
    """x and y, whose first columns lie on a parabola and whose second are one hum; and controls with only the hum."""
    angle, hum, first, second = rng.uniform(-2, 2, size=(4, 600))
    return [
        np.column_stack([own, hum]) + 0.1 * rng.normal(size=(600, 2)) for own in (angle, angle**2, first, second**2)
    ]
