"""Testing which brain regions carry a diagnosis, with PINet, and handing them to the rule learners."""
