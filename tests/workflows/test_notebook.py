from html.parser import HTMLParser
from pathlib import Path

import pytest

import plainrule as api
from tests.cohorts import people, saved

MARKUP = "</iframe><script>alert(\"x\")</script> & '{0}'"


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = {}, ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] = dict(attributes)

    def handle_data(self, data):
        self.text += data


def shown(thing):
    """The words in the frame. Outside it there is nothing, so no style or script can reach the notebook."""
    outside = Parsed(thing._repr_html_())
    assert (set(outside.tags), outside.text) == ({"div", "iframe"}, "")
    assert not outside.tags["iframe"]["sandbox"]
    inside = Parsed(outside.tags["iframe"]["srcdoc"])
    assert "script" not in inside.tags
    return " ".join(inside.text.split())


@pytest.fixture(scope="module")
def cohort():
    return people(80, ill=0.5)


@pytest.fixture(scope="module")
def card(cohort):
    return api.learn("likelihood", cohort, target="dementia", positive=1, use="hippocampus", folds=3, note=MARKUP)


def test_a_card_and_its_rule_set_show_the_authors_text_as_text(card):
    assert "Against simple baselines" in shown(card)
    assert MARKUP in shown(card)
    assert "Favours dementia" in shown(card.rules)
    assert card.rules.sha256 in shown(card.rules)


def test_a_trace_shows_its_report_and_is_not_logged(card, plainrule):
    page = shown(card.rules.evaluate({"hippocampus": 1500, "name": MARKUP}))
    assert "Favours dementia" in page
    assert MARKUP in page
    assert not plainrule("log", "list", "--json").stdout


def test_a_learner_shows_its_rules_once_it_has_some(cohort):
    learner = api.models.LikelihoodRatio()
    assert "LikelihoodRatio" in learner._repr_mimebundle_()["text/html"]
    learner.fit(cohort[["hippocampus (mm3)"]], cohort.dementia)
    assert "does not say how often it is right" in shown(learner)
    assert learner.rule_set_.sha256 in learner._repr_mimebundle_()["text/html"]


def test_a_frame_gives_the_files_that_the_command_gives(card, cohort, plainrule):
    options = ["--target", "dementia", "--use", "hippocampus", "--folds", 3, "--note", MARKUP, "--card", "json"]
    plainrule("learn", "likelihood", saved(cohort, "cohort.csv"), *options, "-o", "command.rules")
    card.save("python.rules", "python.card.json")
    for ending in ("rules", "card.json"):
        assert Path(f"python.{ending}").read_text() == Path(f"command.{ending}").read_text()


def test_frames_are_joined_on_a_named_index(card):
    other = people(40, seed=1, ill=0.5).set_index("id")
    found = api.validate(card.rules, other[["hippocampus (mm3)"]], other[["dementia"]][::-1], target="dementia")
    right = card.rules.evaluate_table(other)["prediction"].astype(str) == other.dementia.astype(str)
    assert found.findings.assessment.figures.accuracy.value == pytest.approx(right.mean())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cohort: api.learn(cohort, target="dementia"), "first takes the family"),
        (lambda cohort: api.learn("score", cohort, target=cohort.dementia), "name of the cohort's column"),
        (lambda cohort: api.learn("score", cohort.to_numpy(), target="dementia"), "a path or a DataFrame"),
        (lambda cohort: api.learn("score", cohort, target="dementia", exlude="age"), "did you mean `exclude`"),
    ],
)
def test_a_wrong_call_says_how_to_mend_it(cohort, call, message):
    with pytest.raises(api.PlainruleError, match=message):
        call(cohort)


def test_a_wrong_ending_saves_nothing(card, tmp_path):
    with pytest.raises(api.PlainruleError, match=r"card\.docx: the name ends in"):
        card.save(tmp_path / "mine.rules", tmp_path / "card.docx")
    assert not list(tmp_path.iterdir())
