import numpy as np
from PIL import Image


def test_a_finished_run_leaves_a_plot_and_a_rerun_brings_it_back(train, run_dir):
    train()
    pixels = np.array(Image.open(run_dir / "scores.png").convert("RGB"), int)
    assert (np.ptp(pixels, axis=2) > 100).sum() > 500  # The curves, which alone have colour.
    (run_dir / "scores.png").unlink()
    with (run_dir / "metrics.csv").open("a") as table:
        table.write("200,1,$\\frac{$ 猫,Validation Score,3\n200,1,global,Valid")
    train()
    assert Image.open(run_dir / "scores.png").size == pixels.shape[1::-1]
