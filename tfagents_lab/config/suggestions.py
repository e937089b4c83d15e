"""What to tell a user who has typed a flag that does not exist."""

import difflib
from collections.abc import Collection

# Our flag, by the names that Stable-Baselines3, CleanRL, TF-Agents and Keras give it.
_PEERS_NAMES = {
    "gamma": "discount",
    "discount_factor": "discount",
    "ent_coef": "entropy_weight",
    "entropy_regularization": "entropy_weight",
    "vf_coef": "value_weight",
    "value_pred_loss_coef": "value_weight",
    "max_grad_norm": "clip_norm",
    "gradient_clipping": "clip_norm",
    "clipnorm": "clip_norm",
    "n_steps": "rollout_steps",
    "num_steps": "rollout_steps",
    "n_envs": "envs_per_worker",
    "num_envs": "envs_per_worker",
    "n_epochs": "update_epochs",
    "num_epochs": "update_epochs",
    "batch_size": "minibatch_size",
    "clip_coef": "clip_range",
    "importance_ratio_clipping": "clip_range",
    "lambda_value": "gae_lambda",
    "norm_adv": "normalize_advantages",
    "anneal_lr": "learning_rate_schedule",
    "total_timesteps": "steps",
    "n_timesteps": "steps",
    "env_id": "env",
    "algo": "trainer",
    "net_arch": "hidden",
    "log_std_init": "initial_log_std",
    "buffer_size": "replay_size",
    "learning_starts": "warmup_steps",
    "train_freq": "learn_every",
    "train_frequency": "learn_every",
    "gradient_steps": "learn_every",
    "fc_layer_params": "hidden",
    "target_update_tau": "target_rate",
    "target_update_period": "target_every",
    "tau": "target_rate",
    "target_update_interval": "target_every",
    "target_network_frequency": "target_every",
    "exploration_initial_eps": "exploration",
    "exploration_final_eps": "final_exploration",
    "exploration_fraction": "exploration_steps",
    "eval_freq": "validate_every",
    "n_eval_episodes": "validation_episodes",
    "save_freq": "checkpoint_every",
    "validation_split": "validation_share",
    "tensorboard_log": "run_dir",
    "logdir": "run_dir",
}


def unknown_flag(name: str, known: Collection[str], trainers: Collection[str] = ()) -> str:
    """Returns a message that suggests the `known` flags that may have been meant.

    `trainers` are the others that do have this flag.
    """
    name = name[:100]
    plain = name.lower().replace("-", "_")
    meant = [ours for ours in known if ours == _PEERS_NAMES.get(plain)]
    if trainers and not meant:
        return f"unknown flag --{name}. Only these trainers have it: {', '.join(trainers)}."
    meant = meant or [each for each in known if plain == "".join(w[:1] for w in each.split("_"))]
    if meant := meant or difflib.get_close_matches(plain, known):
        return f"unknown flag --{name}. Did you mean {' or '.join(f'--{n}' for n in meant)}?"
    return f"unknown flag --{name}. Add --help to list the flags."
