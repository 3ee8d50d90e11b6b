"""Real models on drawn pictures in NSD's layout. Needs the features extra, and downloads about 220 MB."""

import json

import numpy as np
import pandas as pd
import pytest

from experiments import runner
from experiments.brains.features import Features, load_features
from experiments.brains.study import StudySettings, open_study
from platojax.cli.cohort import Cache, Source
from platojax.data.simulate import Simulation

pytest.importorskip("sentence_transformers")
h5py, Image, ImageDraw = map(pytest.importorskip, ("h5py", "PIL.Image", "PIL.ImageDraw"))

COLOURS, SHAPES = ("red", "green", "blue", "yellow", "purple", "black"), ("circle", "triangle", "square", "hexagon")
STIMULI, HELD_OUT = 150, 24  # the held-out ones are each colour in each shape


def draw(rng, colour, shape):
    image = Image.new("RGB", (96, 96), "white")
    circle = (*rng.integers(40, 56, 2).tolist(), int(rng.integers(28, 38)))
    ImageDraw.Draw(image).regular_polygon(circle, (60, 3, 4, 6)[shape], fill=COLOURS[colour])
    return np.asarray(image)


@pytest.fixture
def stimuli(nsd):
    """NSD's image file and table of COCO ids, and COCO's captions."""
    rng, root, ids = np.random.default_rng(0), nsd, np.arange(STIMULI)
    shape, colour = np.divmod(ids % HELD_OUT, len(COLOURS))
    (root / "nsddata_stimuli/stimuli/nsd").mkdir(parents=True)
    with h5py.File(root / "nsddata_stimuli/stimuli/nsd/nsd_stimuli.hdf5", "w") as file:
        file["imgBrick"] = [draw(rng, *each) for each in zip(colour, shape, strict=True)]
    table = pd.DataFrame({"nsdId": ids, "cocoId": 9000 - ids, "cocoSplit": "val2017"})
    table.to_csv(root / "nsddata/experiments/nsd/nsd_stim_info_merged.csv")
    captions = [
        {"image_id": 9000 - each, "caption": f"{start} {COLOURS[colour[each]]} {SHAPES[shape[each]]}"}
        for each in range(STIMULI)
        for start in ("a", "a drawing of a")
    ]
    (root / "captions_val2017.json").write_text(json.dumps({"annotations": captions}))


@pytest.mark.usefixtures("stimuli")
def test_real_models_find_the_stimuli_that_a_brain_saw(nsd, tmp_path):
    settings = [
        "features.vision=[facebook/dinov2-small,timm/resnet18.a1_in1k]",
        "features.language=[sentence-transformers/all-MiniLM-L6-v2]",
        f"features.captions={nsd}",
        *("data=nsd", f"data.path={nsd}", "encoder.components=8", "encoder.dims=8", "encoder.network.steps=0"),
    ]
    assert runner.main(["experiment=model_brain", *settings, f"out={tmp_path / 'out'}"]) == 0
    table = pd.read_csv(tmp_path / "out/model_brain.csv", index_col="method")
    assert len(table) == 6
    assert table.filter(like="ridge", axis=0).r_at_1.min() > 0.7
    assert table.nsd_mean_rank["dinov2-small: ridge"] == 5.86
    assert not table.nsd_comparable.any()


def test_a_folder_of_pictures_and_a_table_of_captions_get_the_libraries_own_features(tmp_path):
    from sentence_transformers import SentenceTransformer
    from transformers import pipeline

    simulation = Simulation(subjects=1, stimuli=30, held_out=10, voxels=7)
    study, rng = open_study(StudySettings(Source(simulate=simulation), cache=Cache(None))), np.random.default_rng(0)
    captions = pd.DataFrame([(each, f"{each} {shape}s") for each in range(40) for shape in SHAPES[:2]])
    captions[::-1].to_csv(tmp_path / "captions.csv", header=["stimulus", "caption"], index=False)
    for each in range(40):
        Image.fromarray(draw(rng, each % 6, each % 4)).save(tmp_path / f"{each}.png")
    vision, language = "facebook/dinov2-small", "sentence-transformers/all-MiniLM-L6-v2"
    found = load_features(
        study,
        Features(vision=(vision,), language=(language,), images=str(tmp_path), captions=str(tmp_path / "captions.csv")),
    )
    pooled = pipeline("image-feature-extraction", vision, pool=True)(str(tmp_path / "35.png"))[0]
    np.testing.assert_allclose(found["dinov2-small"].loc[35], pooled, atol=1e-3)
    both = SentenceTransformer(language).encode(["35 circles", "35 triangles"])
    np.testing.assert_allclose(found["all-MiniLM-L6-v2"].loc[35], both.mean(axis=0), atol=1e-4)
