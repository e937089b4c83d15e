import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.metrics import calibration, classification, keypoints, overlap

LOGITS = np.log([[0.7, 0.2, 0.1], [0.7, 0.1, 0.2], [0.05, 0.9, 0.05], [1, 1, 1]])
LABELS = np.array([0, 1, 1, 2])


def expected_error(logits, labels):
    guesses = classification.Guesses.of(logits)
    return calibration.expected_error(guesses.raw_confidence, guesses.classes[:, 0] == labels)


def test_classification_scores_of_a_small_case():
    guesses = classification.Guesses.of(LOGITS)
    chosen = guesses.classes[:, 0]
    assert [guesses.top_k(LABELS, k) for k in (1, 2, 5)] == [0.5, 0.5, 1]
    assert classification.confusion(chosen, LABELS, 3).tolist() == [[1, 0, 0], [1, 1, 0], [1, 0, 0]]
    scores = classification.by_class(chosen, LABELS)
    assert scores[0] == pytest.approx({"recall": 1, "precision": 1 / 3, "f1": 0.5})
    assert scores[2] == {"recall": 0, "precision": 0, "f1": 0}


def test_ece_weighs_each_bin_by_its_size():
    assert expected_error(LOGITS, LABELS) == pytest.approx((2 * 0.2 + 0.1 + 1 / 3) / 4)


@given(st.floats(0.3, 5))
def test_the_fit_finds_the_temperature_that_labels_were_drawn_at(temperature):
    random = np.random.default_rng(0)
    true = random.normal(0, 2, (2000, 4))
    labels, logits = (true + random.gumbel(size=true.shape)).argmax(axis=1), true * temperature
    fitted = calibration.fit_temperature(logits, labels)
    assert fitted == pytest.approx(temperature, rel=0.08)
    assert expected_error(logits / fitted, labels) < 0.04


def test_flawless_logits_keep_their_temperature():
    assert calibration.fit_temperature(LOGITS[:1], LABELS[:1]) == 1


def test_dice_leaves_out_unlabelled_pixels_and_absent_classes():
    chosen, true = np.array([1, 1, 0, 2, 3]), np.array([1, 0, 0, 0, -1])
    np.testing.assert_allclose(overlap.dice(chosen, true, 4), [2 / 3, 0, np.nan])


def test_pck_counts_labelled_joints_against_their_own_images_limit():
    assert keypoints.pck(np.array([[1, 3, np.nan], [3, 4, 5]]), np.array([2, 4])) == 3 / 5
