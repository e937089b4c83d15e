"""What families of trainers share: on-policy, off-policy, on data and adversarial."""
