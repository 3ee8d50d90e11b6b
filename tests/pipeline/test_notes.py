from dataclasses import replace

import jax
import numpy as np

import platojax as pj
from platojax.pipeline.notes import AT_CHANCE, UNMATCHED


def test_notes_come_early_and_merged_and_name_a_subject_with_shuffled_labels():
    cohort = pj.simulate_embeddings(pj.Simulation(subjects=3, stimuli=0, common=60, held_out=40, features=8))
    counts = dict(zip(cohort, ("1,200", "95", "300"), strict=True))
    cohort = {name: replace(each, notes=(f"{counts[name]} voxels are flat.",)) for name, each in cohort.items()}
    shuffled = np.random.default_rng(0).permutation(cohort["sub-02"].embedding)
    cohort["sub-02"] = replace(cohort["sub-02"], embedding=shuffled)
    said = []
    model = pj.fit(jax.random.key(0), cohort, progress=said.append)
    assert said[0] == "All subjects: 95 to 1,200 voxels are flat."
    assert model.notes[:3] == (f"sub-02: {AT_CHANCE}", f"sub-02: {UNMATCHED}", said[0])
