"""The engine against zen-engine on one case, and against scikit-learn on a million.

Every side runs the same tree of depth 5: 32 rules over 10 inputs. Ours also checks each input's plausible range.
"""

import json

import numpy as np
import pandas as pd
import zen
from measuring import Ratio, race
from sklearn.tree import DecisionTreeClassifier

from plainrule import RuleSet

NAMES = [f"x{number}" for number in range(10)]


def cases(rows: int, seed: int) -> pd.DataFrame:
    # Numbers that float32 holds exactly, since scikit-learn compares in that.
    random = np.random.default_rng(seed)
    return pd.DataFrame({name: random.normal(size=rows).astype(np.float32).astype(float) for name in NAMES})


def fitted_tree() -> DecisionTreeClassifier:
    X = cases(20_000, seed=0).to_numpy()
    tree = DecisionTreeClassifier(max_depth=5, random_state=0).fit(X, np.sin(X).sum(axis=1) > 0)
    assert tree.get_n_leaves() == 32
    return tree


def leaves(tree: DecisionTreeClassifier, node: int = 0, path: tuple = ()) -> list:
    """Each leaf as its node, its outcome, and the (name, goes left, cutoff) steps that lead to it."""
    nodes = tree.tree_
    if nodes.children_left[node] < 0:
        return [(node, ["no", "yes"][nodes.value[node].argmax()], path)]
    name, cutoff = NAMES[nodes.feature[node]], float(nodes.threshold[node])
    left = leaves(tree, nodes.children_left[node], (*path, (name, True, cutoff)))
    return left + leaves(tree, nodes.children_right[node], (*path, (name, False, cutoff)))


def rule_set(tree: DecisionTreeClassifier) -> RuleSet:
    lines = ["format 1", "ruleset tree version 1.0.0", *(f"input {name}, plausible -50 to 50" for name in NAMES)]
    lines.append("decide result")
    for node, outcome, path in leaves(tree):
        tests = (f"{name} is {'at most' if left else 'above'} {cutoff}" for name, left, cutoff in path)
        lines.append(f"rule leaf{node} when {' and '.join(tests)} then {outcome}")
    return RuleSet.parse("\n".join(lines))


def zen_engine(tree: DecisionTreeClassifier) -> zen.ZenEngine:
    rows = []
    for node, outcome, path in leaves(tree):
        tests = {
            name: [f"{'<=' if left else '>'} {cut:.12f}" for item, left, cut in path if item == name] for name in NAMES
        }
        rows.append({"_id": f"leaf{node}", "result": f'"{outcome}"', **{n: " and ".join(t) for n, t in tests.items()}})
    table = {
        "hitPolicy": "first",
        "inputs": [{"id": name, "name": name, "field": name} for name in NAMES],
        "outputs": [{"id": "result", "name": "result", "field": "result"}],
        "rules": rows,
    }
    graph = {
        "nodes": [
            {"id": "in", "type": "inputNode", "name": "in"},
            {"id": "table", "type": "decisionTableNode", "name": "table", "content": table},
            {"id": "out", "type": "outputNode", "name": "out"},
        ],
        "edges": [
            {"id": "a", "sourceId": "in", "targetId": "table"},
            {"id": "b", "sourceId": "table", "targetId": "out"},
        ],
    }
    return zen.ZenEngine({"loader": {"type": "static", "content": {"tree": json.loads(json.dumps(graph))}}})


def one_case(tree: DecisionTreeClassifier) -> Ratio:
    rules, peer, records = rule_set(tree), zen_engine(tree), cases(2000, seed=1).to_dict("records")

    def ours() -> list[str]:
        return [rules.evaluate(record).decisions["result"].outcome for record in records]

    def theirs() -> list[str]:
        return [peer.evaluate("tree", record, {"trace": True})["result"]["result"] for record in records]

    assert ours() == theirs()
    return Ratio("One traced case", "zen-engine", *race(ours, theirs, rounds=15, per=len(records)), target=4)


def million_cases(tree: DecisionTreeClassifier) -> Ratio:
    rules, frame = rule_set(tree), cases(1_000_000, seed=2)
    # The peer's fastest path: an array already in float32 and row order.
    array = np.ascontiguousarray(frame, np.float32)
    assert (rules.evaluate_table(frame)["result_rule"] == [f"leaf{node}" for node in tree.apply(array)]).all()
    times = race(lambda: rules.evaluate_table(frame), lambda: tree.decision_path(array), rounds=15)
    return Ratio("evaluate_table on 1M rows", "scikit-learn decision_path", *times, target=2)


if __name__ == "__main__":
    model = fitted_tree()
    print(one_case(model))
    print(million_cases(model))
