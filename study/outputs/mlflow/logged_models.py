"""An exported model in MLflow's pyfunc form."""

import re
import tempfile
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from trainables.data.schema import key
from trainables.learners import bundle
from trainables.readers.text_table import FILE

NAME = "model"


def log(client: MlflowClient, experiment: str, run: str, path: Path, trials: int) -> str:
    """Log the file as the model of a pair's run after so many trials, and give its URI. It can be repeated."""
    for earlier in client.search_logged_models([experiment], f"source_run_id = '{run}'"):
        if earlier.tags.get("trials") == str(trials):
            client.delete_logged_model(earlier.model_id)
    header = bundle.read_header(path)
    tags = {"task": header.task, "model": header.model, "trials": str(trials)}
    tags[f"test_{header.target.metric}"] = str(header.test_score)
    identifier = client.create_logged_model(experiment, NAME, run, tags).model_id
    with tempfile.TemporaryDirectory() as scratch:
        mlflow.pyfunc.save_model(
            scratch,
            loader_module="trainables.predictor",
            data_path=path,
            mlflow_model=Model(run_id=run, model_id=identifier),
            signature=_signature(header.target),
            pip_requirements=[f"set-study=={version('set-study')}"],
        )
        client.log_model_artifacts(identifier, scratch)
    client.finalize_logged_model(identifier, "READY")
    client.log_outputs(run, [LoggedModelOutput(identifier, trials)])
    return f"models:/{identifier}"


def _signature(target: bundle.Target) -> ModelSignature:
    """A row per element or nested record, so any set size fits.

    Names are declared as text, or MLflow would read 007 as 7. Other types are left to the reader, as in a file.
    """
    layout, fields = target.schema.layout, target.schema.fields
    names = dict.fromkeys(
        filter(None, [layout.example or FILE, layout.member, layout.element, *(f.name for f in fields)])
    )
    wholes = dict.fromkeys(name.partition(".")[0] for name in names)  # a nested field comes within its parent
    is_list = layout.element or any(key(field.name.partition(".")[0]) == key(layout.member) for field in fields)
    texts = {layout.example or FILE, None if is_list else layout.member}
    texts |= {f.name for f in fields if any(re.fullmatch(r"0\d+|-?\d+\.\d*0", name) for name in f.categories)}
    inputs = [ColSpec("string" if name in texts else AnyType(), name, required=False) for name in names | wholes]
    numbers = ["permutation_std", *(f"probability_{name}" for name in target.classes)]
    outputs = [ColSpec(AnyType(), name) for name in filter(None, [layout.example, "prediction"])]
    return ModelSignature(Schema([*inputs]), Schema([*outputs, *(ColSpec("double", name) for name in numbers)]))
