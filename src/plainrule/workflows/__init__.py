"""Each user's job from end to end, written once for every front."""
