"""Online Retail (Chen, Sain and Guo 2012; CC BY 4.0): will a customer buy again after the cut-off?

Writes three files beside this one, and scores a gradient-boosted model on per-customer aggregates, on the same split.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

HERE, CUT_OFF = Path(__file__).parent, pd.Timestamp("2011-09-01")
lines = pd.read_csv(Path(os.environ["STUDY_DATA"], "online_retail/online_retail.csv.gz"), dtype={"CustomerID": "Int64"})
lines = lines.dropna(subset="CustomerID").assign(InvoiceDate=lambda lines: pd.to_datetime(lines.InvoiceDate))


def history(moment):
    """What was known at `moment`. Days are counted back from it, so that a model carries over to a later one."""
    known = lines[lines.InvoiceDate < moment]
    return known.assign(DaysAgo=(moment - known.InvoiceDate).dt.days).drop(columns=["InvoiceDate", "Description"])


past = history(CUT_OFF)
past.to_csv(HERE / "retail_lines.csv", index=False)
history(lines.InvoiceDate.max() + pd.Timedelta(days=1)).to_csv(HERE / "retail_today.csv", index=False)

customers = pd.DataFrame(index=pd.Index(sorted(set(past.CustomerID)), name="CustomerID"))
customers["returned"] = customers.index.isin(lines.CustomerID[(lines.InvoiceDate >= CUT_OFF) & (lines.Quantity > 0)])
roles = np.resize(["train", "train", "train", "validation", "test"], len(customers))
customers["split"] = np.random.default_rng(0).permutation(roles)
customers.to_csv(HERE / "retail_customers.csv")

by_customer = past.assign(Amount=past.Quantity * past.UnitPrice, Refund=past.Quantity < 0).groupby("CustomerID")
x = pd.concat(
    [
        by_customer[["DaysAgo", "Quantity", "UnitPrice", "Amount"]].agg(["min", "max", "mean", "std", "sum"]),
        by_customer[["InvoiceNo", "StockCode", "DaysAgo"]].nunique(),
        by_customer.Refund.agg(["size", "mean"]),
        by_customer.Country.first() == "United Kingdom",
    ],
    axis=1,
).to_numpy(float)
y, (train, validation, test) = customers.returned, (customers.split == role for role in ("train", "validation", "test"))


def auroc(model, rows):
    return roc_auc_score(y[rows], model.predict_proba(x[rows])[:, 1])


models = [
    HistGradientBoostingClassifier(learning_rate=0.03, max_depth=depth, max_iter=trees).fit(x[train], y[train])
    for depth in (1, 2, 3, 6)
    for trees in (100, 200, 400)
]
best = max(models, key=lambda model: auroc(model, validation))
print(f"Gradient boosting, the best of {len(models)} on validation: test AUROC {auroc(best, test):.4f}")
