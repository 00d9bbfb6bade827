"""Why counting the labels of point clouds gives low accuracies: what it needs, and what a constant gives.

It needs STUDY_DATA or ModelNet10 in the cache.
"""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from trainables.tasks import modelnet
from trainables.tasks.clouds import CLOUDS, CloudLabelCount

CELLS = 6  # along each axis


def features(clouds):
    """Return the quantiles of each coordinate, and the number of points in each cell of a grid."""
    quantiles = np.quantile(clouds, np.linspace(0, 1, 9), axis=1).transpose(1, 0, 2).reshape(len(clouds), -1)
    cells = ((clouds + 1) / 2 * CELLS).astype(int).clip(0, CELLS - 1) @ CELLS ** np.arange(3)
    return np.column_stack([quantiles, [np.bincount(cloud, minlength=CELLS**3) for cloud in cells]])


def accuracies(data, shapes, points):
    """Return the test accuracy for one cloud's class, and for the number of classes in a scene."""
    scenes, x = data.sets.members.reshape(-1, CLOUDS), features(shapes.points[:, :points].astype(float))
    training, test = np.unique(scenes[data.train]), np.unique(scenes[data.test])
    trees = ExtraTreesClassifier(200, random_state=0).fit(x[training], shapes.labels[training])
    chances = trees.predict_proba(x)[scenes]  # [scenes, clouds, classes]
    expected = [(1 - (1 - each).prod(1)).sum(1) for each in (chances, chances == chances.max(2, keepdims=True))]
    counts = np.column_stack(expected)
    count = LogisticRegression(solver="newton-cholesky").fit(counts[data.validation], data.targets[data.validation])
    return trees.score(x[test], shapes.labels[test]), count.score(counts[data.test], data.targets[data.test])


def main():
    data = CloudLabelCount(examples=20_000).load(np.random.default_rng(0))
    shapes = modelnet.read(modelnet.find("modelnet10"))
    for name, part in (("training", data.train), ("test", data.test)):
        shares = np.bincount(data.targets[part].astype(int)) / len(part)
        commonest = (f"{data.classes[label]} ({shares[label]:.3f})" for label in shares.argsort()[:-3:-1])
        print(f"The commonest counts in {name} scenes are {' and '.join(commonest)}.")
    print("\n| Trees that are told each training cloud's class | Class of a cloud | Count of a scene |\n|---|--:|--:|")
    for points in (40, shapes.points.shape[1]):
        print("| {:,} points | {:.3f} | {:.3f} |".format(points, *accuracies(data, shapes, points)), flush=True)


if __name__ == "__main__":
    main()
