"""The replay buffer, against a plain list of everything that was put into it."""

import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.envs.host import recipes
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.replay import ring, sampling
from tfagents_lab.replay.buffer import Layout, ReplayBuffer, Steps


class Story:
    """Random episodes in which every frame is a number of its own. A step's action is its frame."""

    def __init__(self, seed, stack, workers=2, batch=3, length=4):
        self.random, self.stack, self.shape = np.random.default_rng(seed), stack, (length, batch)
        self.layout = Layout(
            [np.zeros(stack, int), np.zeros((), int)], np.zeros((), int), stack, [stack > 1, False]
        )
        self.workers, self.batch, self.frame = workers, batch, 0
        self.live = [[self.open() for _ in range(batch)] for _ in range(workers)]
        self.steps, self.ended = {}, []  # By action: its episode, and its place there.
        self.least = 2 * self.layout.most_records(workers * batch * length)

    def open(self):
        self.frame += self.stack
        return {"frames": list(range(self.frame - self.stack + 1, self.frame + 1)), "steps": []}

    def seen(self, episode, time):
        frames = episode["frames"][time : time + self.stack]
        return [frames, -frames[-1]]

    def roll_out(self, worker):
        rows, live = [], self.live[worker]
        under_way = np.array([bool(episode["steps"]) for episode in live])
        for _ in range(self.shape[0]):
            for row, episode in enumerate(live):
                time = len(episode["steps"])
                before = self.seen(episode, time)
                if not time and self.random.random() < 0.3:  # A step that only resets.
                    rows.append((*before, 0, 9.0, False, False, *before, False))
                    continue
                self.frame += 1
                ended = self.random.random() < 0.25
                step = self.frame, self.frame / 2, ended and self.random.random() < 0.5
                episode["frames"].append(self.frame)
                episode["steps"].append(step)
                self.steps[self.frame] = episode, time
                rows.append((*before, *step, ended, *self.seen(episode, time + 1), True))
                if ended:
                    self.ended.append(episode)
                    live[row] = self.open()
        a, b, *middle, c, d, valid = (
            np.reshape(column, self.shape + np.shape(column)[1:])
            for column in zip(*rows, strict=True)
        )
        return Steps([a, b], *middle, [c, d], valid, under_way)

    def tell(self, memories, rounds):
        for _ in range(rounds):
            for worker in self.random.permutation(self.workers):
                steps = self.roll_out(worker)
                for replay in memories:
                    replay.add(worker, steps)

    def replay(self, capacity, priority_exponent=None):
        return ReplayBuffer(capacity, self.layout, self.workers, self.batch, priority_exponent)


def draw(replay, shape, n, random):
    firsts = sampling.steps(replay, shape, random)
    return sampling.transitions(replay, sampling.paths(replay, firsts, n))


def at(observation, index):
    return [leaf[index].tolist() for leaf in observation]


stories = st.builds(Story, st.integers(0, 999), st.integers(1, 4))


@given(stories, st.integers(1, 30), st.integers(0, 50), st.integers(1, 6), st.booleans())
def test_every_draw_is_what_happened_and_stays_in_its_episode(story, rounds, slack, n, ranked):
    replay = story.replay(story.least + slack, 0.6 if ranked else None)
    story.tell([replay], rounds)
    drawn = draw(replay, (2, 50), n, story.random)
    for index in np.ndindex(2, 50):
        episode, time = story.steps[drawn.action[index]]
        steps = episode["steps"][time : time + n]
        assert at(drawn.observation, index) == story.seen(episode, time)
        assert at(drawn.next_observation, index) == story.seen(episode, time + len(steps))
        assert drawn.rewards[index][drawn.filled[index]].tolist() == [step[1] for step in steps]
        assert drawn.terminated[index] == steps[-1][2]


@given(stories, st.integers(3, 30), st.sampled_from([1, 100]))
def test_episodes_come_back_whole(story, rounds, room):
    replay = story.replay(story.least * room)
    story.tell([replay], rounds)
    whole = sampling.whole_episodes(replay)
    assert len(whole) == len(story.ended) or room == 1
    drawn = sampling.episodes(replay, whole)
    for column, length in enumerate(drawn.filled.sum(axis=0)):
        episode, _ = story.steps[drawn.action[0, column]]
        steps = zip(*(each[:length, column] for each in drawn[1:4]), strict=True)
        assert episode in story.ended and list(steps) == episode["steps"]
        for time in range(length + 1):
            assert at(drawn.observation, (time, column)) == story.seen(episode, time)


def test_the_newest_episodes_are_the_last_however_the_ring_has_wrapped():
    story = Story(0, stack=1, workers=1, batch=1)
    replay = story.replay(41)
    story.tell([replay], 10)
    for _ in range(40):
        story.tell([replay], 1)
        newest = sampling.episodes(replay, sampling.whole_episodes(replay)[-2:])
        assert newest.action[0].tolist() == [each["steps"][0][0] for each in story.ended[-2:]]


def test_draws_are_uniform_and_frames_are_stored_once():
    story = Story(1, stack=4)
    replay = story.replay(10_000)
    story.tell([replay], 5)
    begun = {id(episode) for episode, _ in story.steps.values()}
    assert replay.ring.end == len(story.steps) + 4 * len(begun)
    actions = draw(replay, (1000 * len(story.steps),), 1, story.random).action
    counts = np.unique(actions, return_counts=True)[1]
    assert len(counts) == len(story.steps) and 850 < counts.min() <= counts.max() < 1150


def test_prioritised_draws_follow_the_errors_and_the_weights_undo_that():
    story = Story(1, stack=2)
    replay = story.replay(story.least + 7, priority_exponent=0.5)
    story.tell([replay], 20)
    held = np.unique(sampling.steps(replay, (5000,), story.random))
    errors = story.random.choice([-1.0, 4.0, 9.0], len(held))
    replay.priorities.update(held, errors)
    drawn = sampling.steps(replay, (200_000,), story.random)
    wanted = np.sqrt(np.abs(errors))
    shares = np.unique(drawn, return_counts=True)[1] / len(drawn)
    np.testing.assert_allclose(shares, wanted / wanted.sum(), rtol=0.15)
    np.testing.assert_allclose(replay.priorities.importance(held, 1.0), 1 / wanted, rtol=1e-5)
    np.testing.assert_allclose(replay.priorities.importance(held, 0.5), wanted**-0.5, rtol=1e-5)
    story.tell([replay], 1)
    assert replay.priorities.of(np.array(replay.ring.end - 1)) == pytest.approx(3)


@given(stories, st.integers(1, 30), st.integers(-100, 100))
def test_priorities_stay_with_their_steps_in_a_memory_of_another_size(story, rounds, change):
    saved, loaded = (story.replay(story.least + 100 + more, 1.0) for more in (0, change))
    story.tell([saved], rounds)
    held = np.arange(saved.ring.begin, saved.ring.end)
    saved.priorities.update(held, held)
    loaded.load(saved.arrays())
    kept = np.arange(loaded.ring.begin, loaded.ring.end)
    np.testing.assert_allclose(loaded.priorities.of(kept), kept, atol=1e-5)
    assert set(loaded.priorities.draw(loaded.ring, 100, story.random)) <= set(kept)


@given(stories, st.integers(1, 30), st.integers(-100, 100))
def test_a_loaded_memory_of_any_size_goes_on_as_the_saved_one(story, rounds, change):
    saved, loaded = story.replay(story.least + 100), story.replay(story.least + 100 + change)
    story.tell([saved], rounds)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ring, "_CHUNK_BYTES", 100)
        loaded.load(saved.arrays())
    story.tell([saved, loaded], 1)
    assert (loaded.added, loaded.ring.end) == (saved.added, saved.ring.end)
    both = np.arange(max(saved.ring.begin, loaded.ring.begin), saved.ring.end)
    assert len(both) >= min(saved.ring.end, story.least)
    for name in story.layout.record:
        if name != "frame1":  # Unset where an episode's first frames are padding.
            np.testing.assert_array_equal(loaded.ring.read(name, both), saved.ring.read(name, both))


@pytest.mark.parametrize("vectorization", ["auto", "inline"])
def test_atari_frames_come_back_exactly_and_100_000_take_under_a_gigabyte(vectorization):
    name = "BreakoutNoFrameskip-v4"
    recipe = recipes.Recipe(name, recipes.find(name), {}, fire_on_reset=True, end_on_life_loss=True)
    tasks, rows = Tasks([recipe], vectorization), []
    with contextlib.closing(tasks.open(np.zeros(1, int))) as batch:
        seen = batch.reset([0])["observation"]
        for time in range(200):
            step = batch.step(np.int32([1]))
            ended, reached = step.terminated | step.truncated, step.next_observation["observation"]
            rows.append((seen, [time], step.reward, step.terminated, ended, reached, step.valid))
            seen = step.observation["observation"]
    before, *middle, after, valid = map(np.array, zip(*rows, strict=True))
    layout = Layout([before[0, 0]], np.zeros((), np.int32), 4, [True])
    replay = ReplayBuffer(2000, layout, workers=1, batch=1)
    replay.add(0, Steps([before], *middle, [after], valid, np.zeros(1, bool)))
    drawn = draw(replay, (1000,), 1, np.random.default_rng(0))
    np.testing.assert_array_equal(drawn.observation[0], before[drawn.action, 0])
    np.testing.assert_array_equal(drawn.next_observation[0], after[drawn.action, 0])
    assert drawn.terminated.any() and 100_000 * layout.record_bytes < 0.75e9
