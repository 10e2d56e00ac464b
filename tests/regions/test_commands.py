import json
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest

from plainrule.workflows.regions.networks import NetworkTrainer
from plainrule.workflows.regions.scans import ScanInputs
from plainrule.workflows.regions.train import train
from plainrule.workflows.research.cohort import CohortOptions
from tests.regions.phantom import AFFINE, PLANTED, arguments, labels, need_pytorch, save, scan

need_pytorch()

from safetensors.numpy import load_file  # noqa: E402

from plainrule.models.pinet.training import (  # noqa: E402
    Pyramid,
    Trainer,
)


@pytest.fixture(scope="module")
def trained(study, tmp_path_factory):
    folder, tiny = tmp_path_factory.mktemp("run"), {"voxel_mm": 8.0, "width": 4, "epochs": 8, "learning_rate": 0.01}
    files = [study / "scans"], [study / "labels.csv"], CohortOptions("diagnosis"), study / "atlas.nii"
    train(ScanInputs(*files, test=[study / "other"]), folder, settings=tiny)
    return folder


@pytest.fixture
def run(trained, tmp_path):
    return Path(shutil.copytree(trained, tmp_path / "run"))


def cases_in(run, part):
    return {item["case"] for item in json.loads((run / "run.json").read_text())[part]}


def test_an_artefact_outside_the_regions_fools_the_cnn_but_not_pinet(trained):
    pinet, cnn = json.loads((trained / "training.json").read_text())["trials"]
    assert min(pinet["validation"]["f1"], cnn["validation"]["f1"], pinet["test"]["f1"]) > 0.9
    assert cnn["f1_drop"] > 0.5
    assert (pinet["passes"], cnn["converges"], cnn["passes"]) == (True, True, False)
    assert "did not" not in (trained / "training.html").read_text()


def test_an_interrupted_training_ends_with_the_same_bytes(trained, study, plainrule, monkeypatch):
    command, train_epoch, done = (
        ("regions", "train", *arguments(study), "--no-baseline", "-o", "a"),
        Trainer.train_epoch,
        [],
    )

    def interrupted(self, epoch, *rest):
        done.append(epoch)
        if done == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return train_epoch(self, epoch, *rest)

    monkeypatch.setattr(Trainer, "train_epoch", interrupted)
    plainrule(*command, code=1)
    assert "no finished training" in plainrule("regions", "explain", "a", code=1).output
    assert "3 of 8 epochs were done" in plainrule(*command).output
    assert done == [0, 1, 2, 3, 3, 4, 5, 6, 7]
    assert Path("a/pinet.safetensors").read_bytes() == (trained / "pinet.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("change", "complaint"), [(("--epochs", 9), "with --epochs 8"), (("--regions", "Insula"), "other scans, labels")]
)
def test_another_training_does_not_replace_one_that_is_there(run, trained, study, plainrule, change, complaint):
    assert complaint in plainrule("regions", "train", *arguments(study), *change, "-o", run, code=1).output
    assert all(path.read_bytes() == (run / path.name).read_bytes() for path in trained.iterdir())


def test_fine_tuning_starts_from_the_weights_and_keeps_the_held_out_people(run, study, plainrule):
    options = "--regions", "medial_temporal", "--from", run, "--seed", 5, "--epochs", 1, "--learning-rate", 1e-6
    plainrule("regions", "train", *arguments(study), *options, "--no-baseline", "-o", "tuned")
    assert cases_in(Path("tuned"), "validation") == cases_in(run, "validation")
    assert not cases_in(run, "validation") & cases_in(run, "training")
    before, after = (load_file(item / "pinet.safetensors")["head.0.weight"] for item in (run, Path("tuned")))
    assert 0 < np.abs(after - before).max() < 1e-4


def test_nobody_whom_the_starting_weights_saw_is_tested(run, study, plainrule):
    swapped = study / "other", *arguments(study)[1:], "--test", study / "scans"
    assert "was trained on" in plainrule("regions", "train", *swapped, "--from", run, "-o", "b", code=1).output


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--regions", "Hipocampus_L"), "did you mean `Hippocampus_L`"),
        (("--regions", "occipital"), "matches no region"),
        (("--voxel-mm", "nan"), "--voxel-mm is from 0.5 to 12"),
        (("--from", "run", "--width", 8), "--width must stay 4"),
    ],
)
def test_wrong_options_are_named_before_anything_is_written(run, study, plainrule, options, complaint):
    assert complaint in plainrule("regions", "train", *arguments(study), *options, "-o", "b", code=2).output
    assert not Path("b").exists()


@pytest.mark.parametrize("name", ["pinet.safetensors", "run.json"])
def test_a_damaged_run_is_named(run, plainrule, name):
    (run / name).write_bytes((run / name).read_bytes()[:-200])
    assert f"{name}: is damaged" in plainrule("regions", "explain", run, code=1).output


def test_the_planted_region_ranks_first_and_learn_takes_the_group(run, study, plainrule):
    assert "artefact" not in plainrule("regions", "explain", run, "--top", 1).output
    assert pd.read_csv(run / "regions.csv")["region"][0] == PLANTED
    plainrule("regions", "measure", study / "other", "--atlas", study / "atlas.nii", "-o", "means.csv")
    # `learn` would take a column that parts the classes perfectly for a leak.
    Path("labels.csv").write_text((study / "labels.csv").read_text().replace("p49,patient", "p49,control"))
    options = "--use", "top", "--region-groups", run / "top.txt", "--folds", 0, "--card", "none"
    plainrule("learn", "likelihood", "means.csv", "labels.csv", "--target", "diagnosis", *options, "-o", "a.rules")
    assert Path("a.rules").read_text().casefold().count("input mean_hippocampus_l") == 1


def test_regions_that_fail_on_the_other_scanner_are_ranked_with_a_warning(run, study, plainrule):
    table = pd.read_csv(study / "labels.csv")
    table.loc[48:, "diagnosis"] = ["patient", "control"] * 12
    table.to_csv("swapped.csv", index=False)
    scans, _, _, *rest = arguments(study)
    plainrule("regions", "train", scans, "--labels", "swapped.csv", *rest, "--test", study / "other", "-o", run)
    assert "may only hold an artefact" in plainrule("regions", "explain", run).output
    assert "may only hold an artefact" in (run / "explanation.html").read_text()


def test_a_scans_map_lies_on_its_own_grid_even_if_that_is_mirrored(run, study, plainrule):
    mirror = AFFINE @ np.array([[-1, 0, 0, 15], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    ill = save(Path("ill.nii"), scan(np.random.default_rng(9), True)[::-1], mirror)
    plainrule("regions", "explain", run, ill, study / "other" / "p48.nii")
    image, control = (nibabel.load(run / "maps" / f"{case}_map.nii.gz") for case in ("ill", "p48"))
    assert np.array_equal(image.affine, mirror)
    weights = [image.get_fdata()[labels()[::-1] == number].mean() for number in range(1, 9)]
    assert max(weights) == weights[0] > 3 * control.get_fdata()[labels() == 1].mean()


def test_screening_passes_the_right_group_and_fails_the_wrong_ones(study, plainrule):
    options = "--test", study / "other", "--json"
    trials = json.loads(plainrule("regions", "screen", *arguments(study), *options, "-o", "s").stdout)["trials"]
    passes = {trial["name"]: trial["passes"] for trial in trials}
    assert passes == {"temporal": True, "insula_cingulate": False, "frontal": False, "parietal": False}
    page = Path("s/screening.html").read_text()
    assert "1 of 4 groups passed: temporal" in page
    assert "no region of theirs: posterior_fossa, occipital and central." in page


def test_distilled_rules_are_scored_only_on_people_who_had_no_part_in_choosing_regions(study, plainrule, monkeypatch):
    from plainrule.workflows.regions import distil

    seen, folds = set(), []

    def spy(owner, name, note):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: (note(*given), original(*given))[1])

    spy(NetworkTrainer, "train", lambda _, path, regions, rows: seen.update(rows) if regions else seen.clear())
    spy(Pyramid, "__init__", lambda _, trainer, volumes, ill, rows: seen.update(rows))
    spy(distil, "run_fold", lambda learner, narrowed, rows: folds.append((set(seen), set(rows), narrowed.frame.shape)))
    options = "--test", study / "other", "--folds", 2, "--top", 2, "--where", "diagnosis is not missing"
    plainrule("regions", "distil", *arguments(study), *options, "-o", "d")
    assert 'origin where "diagnosis is not missing"' in Path("d/distilled.rules").read_text()
    assert [(len(used), used & scored, shape) for used, scored, shape in folds] == [(24, set(), (48, 2))] * 2
    rules, pinet, cnn = json.loads(Path("d/card.json").read_text())["trials"]
    assert PLANTED in rules["regions"]
    assert min(rules["test"]["f1"], pinet["test"]["f1"]) > 0.9 > cnn["test"]["f1"]
    assert "Beside the networks" in Path("d/card.html").read_text()

    plainrule("regions", "measure", study / "other", "--atlas", study / "atlas.nii", "-o", "new.csv")
    plainrule("decide", "d/distilled.rules", "new.csv", "-o", "results.csv")
    assert pd.read_csv("results.csv")["prediction"].tolist() == ["control", "patient"] * 12
    plainrule("measure", "means", study / "other", "--atlas", study / "atlas.nii", "-o", "raw.csv")
    plainrule("decide", "d/distilled.rules", "raw.csv", "-o", "results.csv")
    assert set(pd.read_csv("results.csv")["prediction"]) == {"undetermined"}
