"""Object-goal navigation in the offline AI2-THOR folders of SAVN, ORG and VTNet."""
