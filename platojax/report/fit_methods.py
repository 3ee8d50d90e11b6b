"""A methods paragraph that says what this fit did, ready to be adapted for a paper."""

from importlib.metadata import version

from platojax import metrics
from platojax.model import Model

_REFERENCES = {
    "Marcos-Manchón et al.": "Marcos-Manchón P, Jha R, Fuentemilla L (2026). Platonic representations in the human "
    "brain: unsupervised recovery of universal geometry. arXiv:2605.20496.",
    "Kettenring": "Kettenring JR (1971). Canonical analysis of several sets of variables. Biometrika 58, 433–451.",
    "Kriegeskorte": "Kriegeskorte N, Mur M, Bandettini P (2008). Representational similarity analysis: connecting the "
    "branches of systems neuroscience. Frontiers in Systems Neuroscience 2, 4.",
    "Schönemann": "Schönemann PH (1966). A generalized solution of the orthogonal Procrustes problem. Psychometrika "
    "31, 1–10.",
}
_ALIGNMENTS = {
    "joint": "One orthogonal map a subject was fitted to bring the distributions of all subjects' embeddings together.",
    "paper": "An orthogonal map was fitted between each pair of subjects by matching cluster centres and then nearest "
    "neighbours, and these maps were synchronized into one space.",
    "paired": "One orthogonal map a subject was fitted by Procrustes analysis (Schönemann, 1966) of the training "
    "stimuli that subjects had in common.",
}


def describe_methods(model: Model) -> list[str | list[str]]:
    """The paragraph, and then the works that it cites."""
    sentences = [
        f"We placed {len(model.names)} subjects in one space with platojax {version('platojax')}, which builds on "
        "Marcos-Manchón et al. (2026).",
        f"We held {len(model.split.held_out):,} stimuli out of every fit." * bool(len(model.split.held_out)),
        _encoding(model),
        "Repeats of a stimulus were averaged.",
        _ALIGNMENTS[model.space.method],
        _pairing(model),
        _scoring(model),
    ]
    text = " ".join(filter(None, sentences))
    return [text, [reference for cited, reference in _REFERENCES.items() if cited in text]]


def _encoding(model: Model) -> str:
    if not (encoders := list(model.encoders.values())):
        return "Each subject was given as an embedding."
    settings, count = model.settings["encoder"], len(encoders)

    def span(name: str) -> str:
        return " to ".join(
            map(str, sorted({choose(getattr(each, name) for each in encoders) for choose in (min, max)}))
        )

    def some(number: int) -> str:
        return f" (in {number} of {count} subjects)" * (number < count)

    removed = sum(bool(each.levels) for each in encoders)
    levels = " and ".join(sorted({level for each in encoders for level in each.levels}))
    trained = sum(each.steps > 0 for each in encoders)
    steps = [
        f"clipped at the {100 * settings['clip']:g} and {100 - 100 * settings['clip']:g} percentiles"
        * bool(settings["clip"]),
        f"freed of {levels} means{some(removed)}" * bool(removed),
        "standardised" * settings["standardize"],
        "weighted by each voxel's reliability across repeats" * (settings["reliability"] != "none"),
        f"reduced to {span('components')} principal components",
    ]
    mcca = (
        f" Multiset canonical correlation analysis (Kettenring, 1971) of the repeats gave {span('dims')} dimensions."
    ) * (settings["mcca"] != "none")
    network = f" A residual network trained on a contrastive loss between repeats refined them{some(trained)}."
    who = "each subject" if count == len(model.names) else f"the {count} subjects given as trials"
    *first, last = filter(None, steps)
    return f"In {who}, responses were {', '.join(first)}{' and ' * bool(first)}{last}.{mcca}{network * bool(trained)}"


def _pairing(model: Model) -> str:
    if model.space.method == "paired":
        return ""
    if model.settings["align"]["method"] == "auto" and not any("uses no pairs" in note for note in model.notes):
        return "Any training stimuli that subjects had in common served as known pairs."
    return "It used no stimulus identities, and no training stimulus of one subject was used for another."


def _scoring(model: Model) -> str:
    if not (across := model.scores.across):
        return ""
    return (
        f"For each ordered pair of subjects, {across.candidates:,} held-out stimuli were ranked by cosine similarity "
        "in the shared space, and their dissimilarity matrices were correlated (Kriegeskorte et al., 2008). Intervals "
        f"are from {metrics.BOOTSTRAPS:,} bootstrap samples of stimuli, and one-sided p-values from "
        f"{metrics.PERMUTATIONS} permutations, so none is below {1 / (metrics.PERMUTATIONS + 1):g}."
    ) + " The ceiling is cross-validated Procrustes analysis (Schönemann, 1966) of those stimuli." * bool(
        model.scores.ceiling
    )
