from tfagents_lab import api

settings = api.read_settings("cartpole_ppo", run_dir="runs/pole", stop_at_return=300)
api.train(settings)
print(api.evaluate("runs/pole", checkpoint="best", episodes=10)["summary"])

agent = api.load("runs/pole", checkpoint="best")
env = agent.make_env()  # With the run's arguments and preprocessing.
observation, _ = env.reset(seed=0)
agent.reset()  # At the start of each episode: it clears an LSTM's memory.
for _ in range(100):
    observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
    assert not terminated
