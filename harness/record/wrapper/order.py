"""What the rank wrapper is told to do."""

import base64
import json
import zlib
from collections.abc import Sequence

import msgspec

from ...model.machine import ToolBuild

_WORD = 1 << 16
"""Linux takes no argument over 128 KiB."""


class Order(msgspec.Struct, kw_only=True):
    folder: str
    """The pass's folder. Each rank makes its own inside it."""
    command: list[str]
    timeout: float
    grace: float
    """How long a program may take to end, once its time-out or its duration is up."""
    duration: float | None = None
    launched: bool = False
    """An MPI launcher started the wrapper, so its rank is in the environment."""
    capture: bool = True
    """The program's output goes to a file, not to the caller's streams."""
    environment: dict[str, str] = {}
    tool: ToolBuild | None = None
    probe: str | None = None
    """The folder of its libraries. In a tool's pass it keeps the live table alone."""
    no_probe: str = ""
    """Why a probe pass has no probe."""
    skip_hooks: list[str] = []
    secrets: list[str] = []
    """What must be kept out of the captured output, beside the values of the environment."""

    @property
    def is_the_job(self) -> bool:
        """It is the run that the user would have had without leakcov, and no case or second run."""
        return not self.capture and self.tool is None

    def encode(self) -> list[str]:
        """As plain words, since some launchers pass their arguments through a remote shell."""
        text = base64.b64encode(zlib.compress(json.dumps(msgspec.to_builtins(self)).encode())).decode()
        return [text[at : at + _WORD] for at in range(0, len(text), _WORD)]

    @staticmethod
    def decode(words: Sequence[str]) -> "Order":
        return msgspec.convert(json.loads(zlib.decompress(base64.b64decode("".join(words)))), Order)
