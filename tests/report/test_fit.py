import html
import re
from dataclasses import replace

import jax
import numpy as np
import pytest
from matplotlib.figure import Figure

import platojax as pj
from platojax import report
from platojax.model import Evaluation


def written(model, tmp_path):
    report.write_fit_report(model, tmp_path / "report.html")
    return (tmp_path / "report.html").read_text()


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.partition("<body>")[2])).split())


def drawn(plot, *arguments):
    plot(axes := Figure().subplots(), *arguments)
    return axes


def test_the_verdict_comes_first_and_the_scores_are_the_models(tiny_model, tmp_path):
    page, across = written(tiny_model, tmp_path), tiny_model.scores.across
    assert re.search(r"<h2>(\w+)", page)[1] == tiny_model.verdict.title()
    assert f"among 60 candidates {across.r_at_1:.1%} of the time. Chance is 1.7%." in words(page)
    for scores in across, tiny_model.scores.ceiling:
        score = scores.overall["r_at_1"]
        assert f"{score.value:.3f} ({score.low:.3f} to {score.high:.3f})" in words(page)
    assert page.count("<img") == 4
    assert "no stimulus identities" in page
    assert "served as known pairs" in written(replace(tiny_model, notes=()), tmp_path)
    assert "network" not in page.partition("Settings and times")[0]


def test_settings_that_had_no_part_are_left_out(tiny_model, tmp_path):
    assert "align.starts" in (page := written(tiny_model, tmp_path))
    assert "align.paper" not in page


def test_a_failure_with_no_scores_says_who_and_why(tiny_model, tmp_path):
    first, *others = tiny_model.names
    good = replace(tiny_model.space.subjects[first], verdict="aligned", advice="")
    subjects = dict.fromkeys(others, good) | {first: replace(good, verdict="failed", advice="Check its mask.")}
    unscored = {name: replace(each, scored=each.scored & False) for name, each in tiny_model.shared.items()}
    model = replace(tiny_model, space=replace(tiny_model.space, subjects=subjects), scores=Evaluation(None, None, {}))
    text = words(written(replace(model, embeddings=unscored, shared=unscored), tmp_path))
    assert f"as it is 2 of 3 subjects are aligned. Failed: {first}. No held-out stimuli are common" in text
    assert "Failed for 1 of 3 subjects" in text
    assert f"{first}: Check its mask." in text
    assert "R@1" not in text


def test_a_loaded_model_has_a_report_but_no_clouds(tiny_model, tmp_path):
    pj.save(tiny_model, tmp_path / "model")
    model = pj.load(tmp_path / "model")
    assert written(model, tmp_path).count("<img") == 3
    with pytest.raises(ValueError, match="saved model keeps none"):
        drawn(report.plot_cohort, model.shared)


def test_thirty_paired_subjects_with_markup_for_names(tmp_path):
    rng = np.random.default_rng(0)
    code, ids = rng.normal(size=(100, 4)), np.arange(100)
    cohort = {
        f"=<b>$\\{place}$": pj.data.Subject(embedding=code + 0.1 * rng.normal(size=code.shape), stimulus=ids)
        for place in range(30)
    }
    page = written(pj.fit(jax.random.key(0), cohort, align=pj.alignment.Settings(method="paired")), tmp_path)
    assert "<b>" not in page
    assert all(f"{name} aligned" in words(page) for name in cohort)
    assert "Procrustes analysis (Schönemann, 1966) of the training stimuli" in page
    assert "no stimulus identities" not in page


def test_figures_draw_the_models_values(tiny_model):
    across, encoders, space = tiny_model.scores.across, tiny_model.encoders, tiny_model.space
    image = drawn(report.plot_pairs, across, "mean_rank").images[0].get_array()
    np.testing.assert_array_equal(image.filled(np.nan), across.pairs["mean_rank"].value)
    medians = drawn(report.plot_reliability, encoders).lines[0].get_xdata()
    np.testing.assert_allclose(medians, [np.median(each.reliability) for each in encoders.values()], rtol=1e-6)
    points = [line.get_xydata() for line in drawn(report.plot_agreement, space).lines if line.get_marker() != "None"]
    expected = {row: space.subjects[name].agreement for row, name in enumerate(space.names)}
    assert {row: value for value, row in np.concatenate(points)} == expected


def test_a_stimulus_is_one_point_only_once_the_clouds_are_turned_alike(tiny_model):
    one = tiny_model.shared[tiny_model.names[0]]

    def widest_gap(other):
        lines = drawn(report.plot_cohort, {"a": one, "b": replace(one, rows=other)}).lines
        return max(np.ptp(line.get_xydata(), axis=0).max() for line in lines if line.get_marker() == "o")

    assert widest_gap(3 * one.rows + 1) < 1e-4
    assert widest_gap(-one.rows) > 1
