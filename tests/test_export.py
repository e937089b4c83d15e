"""Each export, loaded in a fresh process, against what the trainer makes of the checkpoint."""

import json
import re
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from tests.support import datasets, processes, runs
from tests.support.small import SHORT
from tests.support.worlds import env
from tfagents_lab import api
from tfagents_lab.config import commands
from tfagents_lab.data.records import Record
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import evaluation

RANDOM = np.random.default_rng(0)
BOX = {"env": env("Match").removeprefix("--env="), "env_kwargs": '{"seen": "far", "done": "box"}'}


def of_policy(trainer, described, folder):
    """Two rows, with a memory that is not blank."""
    world, inputs = getattr(trainer, "world", None), {}
    for name, spec in described["inputs"].items():
        high = {"uint8": 4 if "mission" in described["inputs"] else 256, "int32": 2}.get(
            spec["dtype"], 1
        )
        inputs[name] = RANDOM.uniform(0, high, [2, *spec["shape"][1:]]).astype(spec["dtype"])
    memory = tf.constant(inputs["memory"]) if "memory" in inputs else ()
    seen = {name: value for name, value in inputs.items() if name != "memory"}
    if "views" in seen:
        rows = [world.inputs_of({k: v[n] for k, v in seen.items()}, None) for n in range(2)]
        seen = {name: np.concatenate([row[name] for row in rows]) for name in seen}
    outputs, memory = trainer.policy.step(tf.nest.map_structure(tf.constant, seen), memory)
    actions = trainer.policy.sample(outputs, 0.0).numpy()
    outputs["action"] = [world.action_of(row[None]) for row in actions] if world else actions
    return inputs, outputs | ({"memory": memory} if "memory" in inputs else {})


def picture(described, folder, height, width):
    levels = RANDOM.integers(256, size=(height, width, described["inputs"]["image"]["shape"][-1]))
    datasets.save(folder / "new.png", levels.astype("uint8").squeeze())
    return levels.astype("uint8")[None]


def of_labeller(trainer, described, folder):
    if "tokens" in described["inputs"]:
        records = [Record(folder, 1, content="a Red thing")]
        inputs = {"tokens": trainer.dataset.tokenizer.encode("a Red thing", 20)[None]}
        assert any((folder / "assets").glob("*.model"))
    else:
        inputs = {"image": picture(described, folder, 31, 7)}
        records = trainer.dataset.read_unlabelled([folder / "new.png"])
    ((_, logits),) = trainer._logits(trainer.models[0], records, np.arange(1))
    temperature = trainer.temperatures[trainer.models[0].name].numpy()
    assert temperature != 1
    return inputs, {"probabilities": tf.nn.softmax(logits / temperature)}


def of_segmenter(trainer, described, folder):
    if trainer.dataset.rank == 3:
        import nibabel

        scan = RANDOM.uniform(-1, 3, (7, 8, 8)).astype("float32")
        nibabel.save(nibabel.Nifti1Image(scan, np.eye(4)), path := folder / "new.nii")
        image = scan[None, ..., None]
    else:
        image, path = picture(described, folder, 31, 32).astype("float32"), folder / "new.png"
    pixels, _ = trainer.dataset.whole(trainer.dataset.read_unlabelled([path])[0])
    return {"image": image}, {
        "probabilities": trainer._probabilities(trainer.models[0], pixels)[None]
    }


def of_pose(trainer, described, folder):
    inputs = {"image": picture(described, folder, 75, 130)}
    found = trainer._find(trainer.models[0], trainer.dataset.read_unlabelled([folder / "new.png"]))
    return inputs, {"points": found.points[..., :2], "confidence": found.points[..., 2]}


def of_gan(trainer, described, folder):
    noise = RANDOM.standard_normal((2, trainer.settings.noise_size), np.float32)
    return {"noise": noise}, {"image": trainer.network(noise)}


QUICK = [
    ("navigation_dagger", of_policy, {}),
    (
        "cartpole_a3c",
        of_policy,
        {"vectorization": "inline", "encoder": "tests.support.worlds:encoder"},
    ),
    ("cartpole_memory_ppo", of_policy, BOX | {"normalize_observations": True}),
    ("nuclei_segmenter", of_segmenter, {}),
    ("fashion_gan", of_gan, {}),
]
OTHER_TRAINERS = [
    ("pong_dqn", of_policy, {"replay_size": 500, "precision": "mixed_float16"}),
    ("matrix_dop", of_policy, {}),
    ("pendulum_sac", of_policy, {"normalize_observations": True}),
    ("pendulum_td3", of_policy, {}),
    ("hopper_bc", of_policy, {}),
    ("foraging_coop_qmix", of_policy, {}),
    ("spread_mappo", of_policy, {"env_kwargs": "continuous_actions=true"}),
    ("toy_spiral", of_policy, {}),
    ("fashion_mean_teacher", of_labeller, {"validate_every": 1e9, "unlabelled_batch_size": 4}),
    ("banking_text", of_labeller, {"validate_every": 1e9}),
    ("mouse_pose", of_pose, {"flip": True, "flip_pairs": "none"}),
]
OTHER_NETWORKS = [
    ("navigation_unseen", of_policy, {}),
    ("navigation_new_scenes", of_policy, {}),
    ("babyai_goto_dagger", of_policy, {}),
    ("grounding_a3c", of_policy, {}),
    ("object_navigation_graph", of_policy, {}),
    ("object_navigation_transformer", of_policy, {}),
    ("mnist_spiral", of_policy, {"reward": "wgangp"}),
    ("nuclei_segmenter", of_segmenter, {"patch_size": "8,8,8", "window_size": ""}),
]


@pytest.mark.parametrize(
    "cases",
    [
        QUICK,
        *(pytest.param(each, marks=pytest.mark.slow) for each in (OTHER_TRAINERS, OTHER_NETWORKS)),
    ],
)
def test_every_format_gives_the_checkpoints_outputs(cases, small, tmp_path):
    expected = {}
    for name, oracle, overrides in cases:
        if "patch_size" in overrides:
            overrides = overrides | {"data": datasets.masked_volumes(tmp_path / "scans")}
        flags = SHORT | {"steps": 1, "workers": 1, "validate_every": 0} | overrides
        runs.train(tmp_path / name, *small.flags(name, **flags))
        greedy = (
            {"evaluation_temperature": 0} if oracle is of_policy and "spiral" not in name else {}
        )
        folder = api.export(tmp_path / name, **greedy)
        settings, _ = commands.for_evaluate([f"--run_dir={tmp_path / name}", "--precision=float32"])
        trainer = evaluation.load(settings, "latest")[0]
        described = json.loads((folder / "export.json").read_text())
        inputs, expected[folder] = oracle(trainer, described, folder)
        np.savez(folder / "inputs", **inputs)
        assert expected[folder].keys() <= described["outputs"].keys()

    for formats in ("litert", "saved_model,keras"):
        consumer = [
            sys.executable,
            processes.ROOT / "tests/support/consumer.py",
            formats,
            *expected,
        ]
        subprocess.run(consumer, env=processes.environment(), check=True, timeout=300)
    for folder, outputs in expected.items():
        for kind in ("litert", "saved_model", "keras"):
            found = np.load(folder / f"{kind}.npz")
            for name, wanted in outputs.items():
                place = f"{name} of {folder.parent.name} in {kind}"
                np.testing.assert_allclose(found[name], wanted, 1e-3, 2e-5, err_msg=place)


@pytest.mark.parametrize(
    "name", ["CartPole-v1", pytest.param("Pendulum-v1", marks=pytest.mark.slow)]
)
def test_a_policy_that_samples_does_so_in_litert_too(name, tmp_path):
    api.train(api.A3CSettings(env=name, steps=1, workers=1, validate_every=0, run_dir=tmp_path))
    folder = api.export(tmp_path, format="litert", evaluation_temperature=1)
    described = json.loads((folder / "export.json").read_text())
    assert described["temperature"] == described["formats"]["litert"]["temperature"] == 1
    act = Interpreter(str(folder / "model.tflite")).get_signature_runner()
    seen = np.zeros((100, *described["inputs"]["observation"]["shape"][1:]), "float32")
    first, second = (act(observation=seen)["action"] for _ in range(2))
    assert first.std() > 0.3 and not np.array_equal(first, second)


def test_what_a_format_cannot_hold_is_refused_by_name_and_the_last_export_stays(tmp_path):
    class Odd(keras.layers.Layer):
        def call(self, values):
            return tf.math.bessel_i0e(values)

    encoder = {"encoder": lambda space: Odd()}
    settings = api.A3CSettings(env="CartPole-v1", steps=1, validate_every=0, run_dir=tmp_path)
    api.train(settings, **encoder)
    folder = api.export(tmp_path, format="saved_model", **encoder)
    for kind, cause in {"keras": "Odd", "litert": "the op .*BesselI0e"}.items():
        with pytest.raises(InputError, match=f"--format={kind} cannot hold {cause}"):
            api.export(tmp_path, format=kind, **encoder)
    assert sorted(path.name for path in folder.iterdir()) == ["export.json", "saved_model"]


def test_it_overwrites_no_model_of_the_users(tmp_path):
    runs.train(tmp_path / "run", processes.PROBE, "--steps=1")
    (tmp_path / "model.keras").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        api.export(tmp_path / "run", out=tmp_path, format="keras")
    (tmp_path / "app" / "assets").mkdir(parents=True)
    (tmp_path / "app" / "assets" / "logo.txt").write_text("mine")
    for kind in ("saved_model", "keras"):
        api.export(tmp_path / "run", out=tmp_path / "app", format=kind)
    left = {path.name for path in (tmp_path / "app").iterdir()}
    assert left == {"assets", "export.json", "model.keras", "saved_model"}
    assert (tmp_path / "app" / "assets" / "logo.txt").read_text() == "mine"
    result = processes.run("export", f"--run_dir={tmp_path}/run")
    assert (result.returncode, result.stderr) == (0, "") and "model.tflite" in result.stdout


def test_it_takes_the_best_checkpoint_says_so_and_keeps_an_earlier_export(tmp_path, caplog):
    every = ["--steps=30", "--validate_every=10", "--checkpoint_every=10", "--workers=1"]
    runs.train(tmp_path, processes.PROBE, *every, "--best_at=2")
    folder = api.export(tmp_path, format="keras", checkpoint="latest")
    latest = (folder / "model.keras").read_bytes()
    caplog.clear()
    api.export(tmp_path, format="keras")
    assert re.search(r"Checkpoint: +step 20 .*best", caplog.text)
    assert json.loads((folder / "export.json").read_text())["formats"]["keras"]["step"] == 20
    assert (folder / "earlier" / "1" / "model.keras").read_bytes() == latest


def test_a_tensorflow_without_its_converter_is_named(tmp_path, monkeypatch):
    runs.train(tmp_path, processes.PROBE, "--steps=1")
    monkeypatch.delattr(tf, "lite")
    with pytest.raises(InputError, match=r"--format=litert needs tf\.lite"):
        api.export(tmp_path)
    assert (api.export(tmp_path, format="keras") / "model.keras").exists()
