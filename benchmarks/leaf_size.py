"""The tree learner: leaf size by leave-one-out against Weka and scikit-learn.

Needs a Java development kit and Debian's `weka`. It takes about a minute; each peer runs once. Times are CPU time.
"""

import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import SHARED_DATA, Ratio
from sklearn.tree import DecisionTreeClassifier

from plainrule.models.tree.procedure import LEAF_SIZES, search_leaf_sizes
from plainrule.models.tree.table import CodedTable

WEKA_JAR = "/usr/share/java/weka.jar"

# Only the loop is timed, on its own thread: starting Java, reading, compiling and collecting garbage cost Weka nothing.
WEKA_LOOP = """
import java.lang.management.ManagementFactory;
import weka.classifiers.trees.J48;
import weka.core.Instances;
import weka.core.converters.ConverterUtils.DataSource;

public class LeafSize {
    public static void main(String[] arguments) throws Exception {
        Instances all = DataSource.read(arguments[0]);
        all.setClassIndex(all.numAttributes() - 1);
        long start = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        int[] correct = new int[21];
        for (int row = 0; row < all.numInstances(); row++) {
            Instances others = all.trainCV(all.numInstances(), row);
            for (int size = 5; size <= 20; size++) {
                J48 tree = new J48();
                tree.setMinNumObj(size);
                tree.buildClassifier(others);
                if (tree.classifyInstance(all.instance(row)) == all.instance(row).classValue()) correct[size]++;
            }
        }
        System.out.println((ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - start) / 1e9);
        for (int size = 5; size <= 20; size++) System.out.println(correct[size]);
    }
}
"""


def cpu_seconds(work: Callable[[], object], rounds: int = 1) -> float:
    times = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def adhd_cohort() -> tuple[np.ndarray, np.ndarray]:
    """210 NYU children, as in Itani et al.: sex, age, handedness, IQ and 116 regional variances."""
    frame = pd.read_csv(SHARED_DATA / "adhd200" / "nyu-variances.csv", na_values=[-999])
    columns = ["gender", "age", "handedness", "iq", *frame.filter(like="var_")]
    # Complete rows come first, since gaps put scikit-learn on a slower path.
    frame = frame.iloc[np.argsort(frame[columns].isna().any(axis=1).to_numpy(), kind="stable")[:210]]
    return frame[columns].assign(gender=frame["gender"] == "M").to_numpy(float), (frame["dx"] > 0).to_numpy(int)


def weka_search(X: np.ndarray, y: np.ndarray) -> tuple[float, list[int]]:
    with tempfile.TemporaryDirectory() as folder:
        table, program = Path(folder, "table.arff"), Path(folder, "LeafSize.java")
        header = [f"@attribute c{column} numeric" for column in range(X.shape[1])]
        rows = pd.DataFrame(X).assign(label=y).to_csv(header=False, index=False, na_rep="?")
        table.write_text("\n".join(["@relation table", *header, "@attribute label {0,1}", "@data", rows]))
        program.write_text(WEKA_LOOP)
        seconds, *correct = subprocess.check_output(["java", "-cp", WEKA_JAR, program, table], text=True).split()
    return float(seconds), list(map(int, correct))


def scikit_learn_search(X: np.ndarray, y: np.ndarray) -> list[int]:
    X, correct = X.astype(np.float32), dict.fromkeys(LEAF_SIZES, 0)
    for row in range(len(y)):
        others, their_labels = np.asfortranarray(np.delete(X, row, axis=0)), np.delete(y, row)
        for size in LEAF_SIZES:
            # Gini, the default, is faster than entropy.
            tree = DecisionTreeClassifier(min_samples_leaf=size, random_state=0).fit(others, their_labels)
            correct[size] += tree.predict(X[[row]])[0] == y[row]
    return list(correct.values())


def against_peers() -> None:
    X, y = adhd_cohort()
    # Every side gets a unit in which Weka loses no cuts, so that its answers can be compared with ours.
    X[:, 4:] *= 1e6

    def search() -> tuple[float, ...]:
        return search_leaf_sizes(CodedTable.of(X, [0] * X.shape[1], y, 2)).accuracies

    our_correct = [round(accuracy * len(y)) for accuracy in search()]
    ours = cpu_seconds(search, rounds=5)
    weka, weka_correct = weka_search(X, y)
    scikit_learn = cpu_seconds(lambda: scikit_learn_search(X, y))
    job = f"{len(LEAF_SIZES)} leaf sizes by leave-one-out on {X.shape[0]} × {X.shape[1]}"
    print(Ratio(job, "Weka J48 in one JVM", ours, weka, target=10))
    print(Ratio(job, "scikit-learn", ours, scikit_learn, target=10))
    print(f"Correct by leaf size, plainrule: {our_correct}\nCorrect by leaf size, Weka:      {weka_correct}")


if __name__ == "__main__":
    against_peers()
