"""An exported model in MLflow's pyfunc form."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow.pyfunc
import numpy as np
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

import trainables
from study.outputs import own_code
from study.outputs.mlflow import REMARK
from study.record import folder
from trainables.data.schema import key
from trainables.learners import export_file
from trainables.readers.arrays.frames import FEATURES
from trainables.readers.text_table import FILE

NAME = "model"
BEFORE_VERSION_3 = (
    "The tracking server is older than MLflow 3, so it cannot list the models on their own page. "
    "Each is an artifact of its pair's run, and the run's tag model_uri names it."
)


def log(client: MlflowClient, experiment: str, run: str, root: Path, path: Path, trials: int, version_key: str) -> str:
    """Log the file as a model of a pair's run, and return its URI. It replaces one with the same `version_key`."""
    header = export_file.read_header(path)
    try:
        logged = client.search_logged_models([experiment], f"source_run_id = '{run}'")
    except MlflowException as error:
        if error.error_code != "ENDPOINT_NOT_FOUND":
            raise
        print(f"{REMARK}{BEFORE_VERSION_3}", flush=True)
        with _saved(root, path, header, Model(run_id=run)) as saved:
            client.log_artifacts(run, saved, f"{NAME}-{version_key}")
        return f"runs:/{run}/{NAME}-{version_key}"
    for earlier in logged:
        if earlier.tags.get("study.model_runs") == version_key:
            client.delete_logged_model(earlier.model_id)
    tags = {"task": header.task, "model": header.model, "trials": str(trials), "study.model_runs": version_key}
    tags[f"test_{header.signature.target.metric}"] = str(header.test_score)
    identifier = client.create_logged_model(experiment, NAME, run, tags).model_id
    with _saved(root, path, header, Model(run_id=run, model_id=identifier)) as saved:
        client.log_model_artifacts(identifier, saved)
    client.finalize_logged_model(identifier, "READY")
    client.log_outputs(run, [LoggedModelOutput(identifier, trials)])
    return f"models:/{identifier}"


@contextmanager
def _saved(root: Path, path: Path, header: export_file.Header, model: Model) -> Iterator[str]:
    """Yield a folder that holds the model with all of its code. It requires published packages only."""
    names = folder.read_manifest(root).models_of(header.task) if header.learner.combines else [header.model]
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as code:
        requirements = own_code.of(root, names, Path(code))
        mlflow.pyfunc.save_model(
            scratch,
            loader_module="trainables.predictor",
            data_path=path,
            code_paths=[str(place) for place in (Path(trainables.__file__).parent, *Path(code).iterdir())],
            mlflow_model=model,
            signature=_signature(header.signature),
            pip_requirements=requirements,
        )
        yield scratch


def _signature(signature: export_file.Signature) -> ModelSignature:
    """The input has a row for each element or nested record, so that any set size fits.

    Names are declared as text, or MLflow would read 007 as 7. Other types are left to the reader, as in a file.
    """
    layout, fields = signature.schema.layout, signature.schema.fields
    names = dict.fromkeys(
        filter(None, [layout.example or FILE, layout.member, layout.element, *(f.name for f in fields)])
    )
    names |= {FILE: None, FEATURES: None} if signature.schema.array_width else {}
    wholes = dict.fromkeys(name.partition(".")[0] for name in names)  # a nested field comes within its parent
    is_list = layout.element or any(key(field.name.partition(".")[0]) == key(layout.member) for field in fields)
    texts = {layout.example or FILE, None if is_list else layout.member}
    texts |= {f.name for f in fields if any(re.fullmatch(r"0\d+|-?\d+\.\d*0", name) for name in f.categories)}
    inputs = [ColSpec("string" if name in texts else AnyType(), name, required=False) for name in names | wholes]
    blank = np.zeros((0, signature.target.outputs))
    columns = [*filter(None, [layout.example]), *signature.target.columns(blank, blank, None)]
    is_number = re.compile("permutation_std$|probability_").search
    outputs = [ColSpec("double" if is_number(name) else AnyType(), name) for name in columns]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]))
