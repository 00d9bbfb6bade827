"""What a model predicts, and how its predictions are scored.

`base.Target` lists all that the rest of the code may ask of a target. Each kind of target answers it in one class.
"""

from trainables.targets.base import Target
from trainables.targets.classes import Classes
from trainables.targets.numbers import Number, WholeNumber
from trainables.targets.several import Several
from trainables.targets.survival import Survival

# By the `kind` of a Dataset.
TARGETS: dict[str, type[Target]] = {kind.kind: kind for kind in (Classes, WholeNumber, Number, Survival, Several)}
