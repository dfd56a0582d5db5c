"""What the user touches: the command line, the Luigi tasks and the output folder."""

import sys
from typing import Any

# `luigi --module pipeline` finds only tasks that importing this package defines. Other commands do not wait for Luigi.
if "luigi" in sys.modules:
    from pipeline import tasks as tasks


def __getattr__(name: str) -> Any:
    if name == "Audit":
        from pipeline.tasks import Audit

        return Audit
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
