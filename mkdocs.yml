site_name: tfagents_lab
site_dir: build/site
strict: true
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, { toc: { permalink: true } }]
validation: { omitted_files: warn, unrecognized_links: warn, anchors: warn }
nav:
  - Home: index.md
  - Tutorials:
      - tutorials/first-agent.md
      - tutorials/own-environment.md
      - tutorials/cloning.md
      - tutorials/own-photos.md
  - How-to guides:
      - Getting started:
          - how-to/install.md
          - how-to/choose-a-trainer.md
          - how-to/coming-from.md
          - how-to/troubleshooting.md
      - Running experiments:
          - how-to/python.md
          - how-to/watch.md
          - how-to/sweeps.md
          - how-to/other-weights.md
          - how-to/scaling.md
          - how-to/export.md
      - Your own parts and data:
          - how-to/environments.md
          - how-to/policies.md
          - how-to/supervised.md
          - how-to/callbacks.md
          - how-to/algorithms.md
          - how-to/worlds.md
          - how-to/trainers.md
          - how-to/few-labels.md
          - how-to/own-place.md
  - Reference:
      - reference/flags.md
      - reference/flag-reference.md
      - reference/runs.md
      - reference/api.md
      - reference/results.md
      - Trainers:
          - reference/trainers/imitation.md
          - reference/trainers/actor-critic.md
          - reference/trainers/replay.md
          - reference/trainers/continuous.md
          - reference/trainers/teams.md
          - reference/trainers/data.md
          - reference/trainers/classifiers.md
          - reference/trainers/text.md
          - reference/trainers/segmenter.md
          - reference/trainers/pose.md
          - reference/trainers/gan.md
          - reference/trainers/painting.md
      - Worlds:
          - reference/worlds/gymnasium.md
          - reference/worlds/text-observations.md
          - reference/worlds/navigation.md
          - reference/worlds/object-navigation.md
          - reference/worlds/grounding.md
      - File formats:
          - reference/formats/run-folder.md
          - reference/formats/demonstrations.md
          - reference/formats/scenes.md
          - reference/formats/tables.md
          - reference/formats/images.md
          - reference/formats/masks.md
          - reference/formats/keypoints.md
  - Explanation:
      - explanation/concepts.md
      - explanation/reliability.md
      - explanation/performance.md
      - explanation/architecture.md
