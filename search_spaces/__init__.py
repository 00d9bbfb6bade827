"""What a study searches: the hyperparameters, each model's first trials, and the study files that ship as presets."""

from pathlib import Path

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}
