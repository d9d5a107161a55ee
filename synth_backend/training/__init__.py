"""The training harness that every network shares."""
