"""Worlds and the readers of their files. Importing this registers them with Gymnasium."""

import gymnasium

gymnasium.register(
    "TargetNavigation-v0",
    entry_point="tfagents_lab.envs.navigation.gym_env:TargetNavigationEnv",
    max_episode_steps=500,
)
gymnasium.register(
    "ObjectGoalNavigation-v0",
    entry_point="tfagents_lab.envs.object_navigation.gym_env:ObjectGoalNavigationEnv",
    max_episode_steps=30,
)
gymnasium.register(
    "LanguageGrounding-v0", entry_point="tfagents_lab.envs.grounding.gym_env:LanguageGroundingEnv"
)
gymnasium.register(
    "CartPoleNoVelocity-v1",
    entry_point="tfagents_lab.envs.no_velocity:CartPoleNoVelocityEnv",
    max_episode_steps=500,
    reward_threshold=475,
)
gymnasium.register("MatrixGame-v0", entry_point="tfagents_lab.envs.matrix_game:MatrixGameEnv")
gymnasium.register("Painting-v0", entry_point="tfagents_lab.envs.painting.gym_env:PaintingEnv")
