import csv

import pytest

from tests.support import datasets, runs
from tfagents_lab.config.trainers.text import TextSettings

SMALL = ["--trainer=text", "--width=8", "--embedding_size=8", "--layers=1", "--batch_size=8"]


def test_the_budget_follows_the_size_of_the_data():
    bare = TextSettings(data="a")
    updates = [bare.default_steps(examples) // 32 for examples in (50, 9600, 10**7)]
    assert updates == [300, 15 * 300, 20_000]
    assert TextSettings(data="a", pretrained="b").default_steps(9600) == 3 * 9600


def test_a_run_warms_up_and_hands_its_tokenizer_to_one_that_starts_from_it(tmp_path):
    first = tmp_path / "first"
    data = datasets.sentences(tmp_path / "a.csv")
    schedule = ["--steps=64", "--warmup_share=0.5", "--summary_every=8", "--validate_every=0"]
    runs.train(first, *SMALL, f"--data={data}", *schedule)
    rates = [float(row["value"]) for row in runs.rows(first, "Learning Rate")]
    wanted = [1.5e-3 * min(1, (n + 1) / 4) * (1 - n / 8) for n in range(8)]
    assert rates == pytest.approx(wanted, rel=1e-3)

    with (other := tmp_path / "b.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *((f"zq {n}", n % 2) for n in range(40))])
    second = tmp_path / "second"
    flags = [f"--data={other}", f"--init_from={first}", "--steps=8", "--validate_every=0"]
    runs.train(second, *SMALL, *flags)
    kept, inherited = ((run / "assets/tokenizer.model").read_bytes() for run in (first, second))
    assert inherited == kept
