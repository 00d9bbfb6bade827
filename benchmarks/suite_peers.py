"""What users have today: three scikit-learn models on pooled features, and torchmil's attention network.

They read the suite's files themselves, and share no code with the product. Each tunes itself inside the training bags.
"""

import copy
import time

import numpy as np
import pandas as pd
import torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import nn

EPOCHS, PATIENCE, BATCH = 60, 10, 16


class Peers:
    def __init__(self, task):
        rows = pd.read_parquet(task["path"]).drop(columns=task.get("member", []))
        elements = pd.get_dummies(rows.drop(columns="bag").astype(task.get("types", {}))).astype(np.float32)
        by_bag = elements.groupby(rows.bag.to_numpy())
        sizes = np.log(by_bag.size()).rename("size")  # The number of elements is a feature that any user would add.
        self.pooled = pd.concat([by_bag.mean(), by_bag.min(), by_bag.max(), sizes], axis=1)
        self.bags = {name: bag.to_numpy() for name, bag in by_bag}

    def predictions(self, task):
        """Return a row for each peer and tested bag, with its probabilities and its share of the core seconds."""
        labels = pd.read_csv(task["targets"])
        classes, y = np.unique(labels.label, return_inverse=True)
        groups, found = labels.get("group", labels.bag).to_numpy(), []
        folds = labels.fold if "fold" in labels else np.where(labels.split == "test", 0, -1)
        for fold in range(max(folds) + 1):
            train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            inner = list(StratifiedGroupKFold(5, shuffle=True, random_state=0).split(train, y[train], groups[train]))
            for peer in ("svm", "extra_trees", "logistic", "abmil"):
                started = time.process_time()
                shares = getattr(self, peer)(labels.bag.to_numpy(), y, train, test, inner)
                rows = {"task": task["name"], "model": peer, "example": labels.bag.to_numpy()[test].astype(str)}
                rows |= {f"probability_{i}": shares[:, i] for i in range(len(classes))}
                found.append(pd.DataFrame(rows).assign(seconds=(time.process_time() - started) / len(test)))
        return pd.concat(found)

    def _features(self, names, train):
        x = self.pooled.loc[names].to_numpy(np.float64)
        return StandardScaler().fit(x[train]).transform(x)

    def svm(self, names, y, train, test, inner):
        x = self._features(names, train)
        grid = {"C": [1, 10, 100], "gamma": np.array([0.3, 1]) / x.shape[1]}
        scoring = "roc_auc" if y.max() == 1 else "accuracy"
        best = GridSearchCV(SVC(), grid, scoring=scoring, cv=inner, refit=False).fit(x[train], y[train]).best_params_
        model = CalibratedClassifierCV(SVC(**best), cv=inner, ensemble=False)
        return model.fit(x[train], y[train]).predict_proba(x[test])

    def extra_trees(self, names, y, train, test, inner):
        x = self._features(names, train)
        return ExtraTreesClassifier(500, random_state=0).fit(x[train], y[train]).predict_proba(x[test])

    def logistic(self, names, y, train, test, inner):
        x, grid = self._features(names, train), {"C": [0.001, 0.01, 0.1, 1]}
        model = GridSearchCV(LogisticRegression(max_iter=1000), grid, scoring="neg_log_loss", cv=inner)
        return model.fit(x[train], y[train]).predict_proba(x[test])

    def abmil(self, names, y, train, test, inner):
        """It stops early on a fifth of the training bags."""
        from torchmil.models import ABMIL

        torch.manual_seed(0)
        rng, (fitted, watched) = np.random.default_rng(0), (train[part] for part in inner[0])
        scaler = StandardScaler().fit(np.concatenate([self.bags[name] for name in names[train]]))
        bags = [torch.tensor(scaler.transform(self.bags[name])).clamp(-6, 6) for name in names]
        sizes, width, labels = np.array(list(map(len, bags))), bags[0].shape[1], torch.tensor(y)
        features = nn.Sequential(nn.Linear(width, 128), nn.ReLU(), nn.Dropout(0.25))
        model = ABMIL((width,), att_dim=64, gated=True, feat_ext=features)
        model.classifier = nn.Linear(128, y.max() + 1)  # Its own has one output, for two classes only.
        optimizer = torch.optim.AdamW(model.parameters(), 1e-3, weight_decay=0.01, fused=True)

        def logits(batch):
            """Bags of unlike size are padded apart, since one customer can have thousands of lines."""
            outputs, kinds = torch.zeros(len(batch), y.max() + 1), np.log2(sizes[batch].clip(min=64)) // 2
            for part in (np.flatnonzero(kinds == kind) for kind in np.unique(kinds)):
                x = nn.utils.rnn.pad_sequence([bags[i] for i in batch[part]], batch_first=True)
                outputs[part] = model(x, torch.arange(x.shape[1]) < torch.tensor(sizes[batch[part], None]))
            return outputs

        @torch.no_grad()
        def predicted(examples):
            model.eval()
            return torch.cat([logits(batch) for batch in np.array_split(examples, len(examples) // 64 + 1)])

        best = (np.inf, 0, None)
        for epoch in range(EPOCHS):
            model.train()
            for batch in np.array_split(rng.permutation(fitted), len(fitted) // BATCH + 1):
                optimizer.zero_grad()
                nn.functional.cross_entropy(logits(batch), labels[batch]).backward()
                optimizer.step()
            if (loss := nn.functional.cross_entropy(predicted(watched), labels[watched]).item()) < best[0]:
                best = (loss, epoch, copy.deepcopy(model.state_dict()))
            elif epoch - best[1] >= PATIENCE:
                break
        model.load_state_dict(best[2])
        return predicted(test).double().softmax(1).numpy()
