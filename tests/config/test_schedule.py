import keras
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.config.schedule import Schedule

schedules = keras.optimizers.schedules
REFERENCES = {
    "constant": lambda step: 1,
    "linear": schedules.PolynomialDecay(1.0, 1000, 0.0),
    "linear,final=0.2,over=300": schedules.PolynomialDecay(1.0, 300, 0.2),
    "exponential,factor=0.5,over=200": schedules.ExponentialDecay(1.0, 200, 0.5),
    "milestones,at=100:5e2": schedules.PiecewiseConstantDecay([99, 499], [1.0, 0.1, 0.01]),
    "cosine,over=128,final=0.1": schedules.CosineDecayRestarts(1.0, 128, t_mul=1.0, alpha=0.1),
    "cosine,over=100.0e0,growth=2": schedules.CosineDecayRestarts(1.0, 100, t_mul=2.0),
}


@pytest.mark.parametrize("text", REFERENCES)
@given(step=st.integers(0, 1000).filter(lambda step: step not in (300, 700)))  # Keras rounds there.
def test_factors_agree_with_keras(text, step):
    assert Schedule.parse(text)(step, 1000) == pytest.approx(
        float(REFERENCES[text](step)), abs=1e-5
    )


@pytest.mark.parametrize("text", REFERENCES)
def test_warm_up_ramps_any_schedule_and_survives_saving(text):
    plain, warmed = Schedule.parse(text), Schedule.parse(f"{text},warmup=40")
    assert [warmed(step, 1000) / plain(step, 1000) for step in (0, 10, 40, 90)] == pytest.approx(
        [0, 0.25, 1, 1]
    )
    assert Schedule.parse(str(warmed)) == warmed


@pytest.mark.parametrize(
    "text", ["", "cos", "linear,factor=1", "milestones", "linear,over=-1", "cosine,growth=0.5"]
)
def test_bad_schedules_are_refused(text):
    with pytest.raises(ValueError, match=r"expected|takes|needs"):
        Schedule.parse(text)
