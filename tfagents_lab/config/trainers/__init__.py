"""The settings of each trainer, and of what families of trainers share."""
