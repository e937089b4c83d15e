"""Between `[B, K, 2]` points, x and y from 0 to 1 or NaN, and square `[B, H, H, K]` heatmaps."""

import tensorflow as tf


def render(points: tf.Tensor, side: int, sigma: float) -> tf.Tensor:
    """Draws a Gaussian of height 1 at each point, of deviation `sigma` in heatmap pixels."""
    gaps = tf.range(side, dtype=tf.float32)[:, None, None] + 0.5 - side * points[:, None]
    across, down = tf.unstack(tf.exp(-0.5 * (gaps / sigma) ** 2), axis=-1)
    return down[:, :, None] * across[:, None]


def loss(heatmaps: tf.Tensor, points: tf.Tensor, sigma: float) -> tf.Tensor:
    """Returns the squared error of `[B, S, H, H, K]`, summed over a map, averaged over stacks and
    joints.

    A joint that is missing, or outside the crop, adds nothing.
    """
    heatmaps.shape.assert_has_rank(5)
    present = inside(points)
    targets = render(tf.where(present[..., None], points, 0.0), heatmaps.shape[2], sigma)
    errors = tf.reduce_sum(tf.square(heatmaps - targets[:, None]), axis=(2, 3))
    return mean_where(present, tf.reduce_mean(errors, axis=1))


def peaks(heatmaps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the points, each a quarter pixel towards a higher neighbour, and their `[B, K]`
    heights.
    """
    _, side, _, joints = heatmaps.shape
    flat = tf.reshape(tf.transpose(heatmaps, [0, 3, 1, 2]), [-1, joints, side * side])
    best = tf.argmax(flat, axis=2, output_type=tf.int32)
    places = []
    for place, stride in ((best % side, 1), (best // side, side)):
        step = stride * tf.cast((place > 0) & (place < side - 1), tf.int32)
        slope = tf.gather(flat, best + step, batch_dims=2) - tf.gather(
            flat, best - step, batch_dims=2
        )
        places.append(tf.cast(place, tf.float32) + 0.5 + 0.25 * tf.sign(slope))
    return tf.stack(places, axis=-1) / side, tf.reduce_max(flat, axis=2)


def inside(points: tf.Tensor) -> tf.Tensor:
    return tf.reduce_all((points >= 0) & (points <= 1), axis=-1)


def mean_where(present: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    count = tf.reduce_sum(tf.cast(present, tf.float32))
    return tf.math.divide_no_nan(tf.reduce_sum(tf.where(present, values, 0.0)), count)
