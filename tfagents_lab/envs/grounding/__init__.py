"""Following instructions in a ViZDoom room (Chaplot et al., 2018)."""
