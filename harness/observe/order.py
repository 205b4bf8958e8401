"""What the rank wrapper is told to do."""

import base64
import json

import msgspec

from ..model.machine import ToolBuild


class Order(msgspec.Struct, kw_only=True):
    folder: str
    """The pass's folder. Each rank makes its own inside it."""
    command: list[str]
    timeout: float
    duration: float | None = None
    launched: bool = False
    """An MPI launcher started the wrapper, so its rank is in the environment."""
    capture: bool = True
    """The program's output goes to a file, not to the caller's streams."""
    environment: dict[str, str] = {}
    tool: ToolBuild | None = None
    probe: str | None = None
    """The folder of its libraries. In a tool's pass it keeps the ledger alone."""
    no_probe: str = ""
    """Why a probe pass has no probe."""
    skip_hooks: list[str] = []

    def encode(self) -> str:
        """As one plain word, since some launchers pass their arguments through a remote shell."""
        return base64.b64encode(json.dumps(msgspec.to_builtins(self)).encode()).decode()

    @staticmethod
    def decode(word: str) -> "Order":
        return msgspec.convert(json.loads(base64.b64decode(word)), Order)
