"""Removes what identifies a machine or a person from text that will be shared."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import IO

from ..model.machine import Environment
from ..model.secrets import masked_text, without
from ..model.units import MIB
from .files import replacing

_HOME = re.compile(r"(?<![\w>])(?:/home/[^/\s\"']+|/Users/[^/\s\"']+|/root(?=/))")
_UUID = re.compile(r"(?:GPU|MIG)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PUBLIC_VALUE = re.compile(r"[a-z_-]{,20}|/usr(/local)?(/cuda[\w.-]*)?(/s?bin|/lib\w*)?|[\d.]{,12}")
"""Plain words, versions and standard folders identify nobody, and reports need them."""


_VOCABULARY = {"id", "case", "kind", "cause", "api", "ending", "status", "mode", "policy"}
"""Keys whose values are leakcov's own words, which a host or a user may happen to share."""


def write_masked(path: Path, output: IO[bytes], secrets: Collection[str]) -> None:
    """A program's output may be larger than memory, so it goes in pieces of whole lines."""
    with replacing(path) as partial, partial.open("wb") as file:
        while piece := output.read(MIB):
            file.write(os.fsencode(masked_text(os.fsdecode(piece + output.readline(MIB)), secrets)))


class Scrubber:
    def __init__(
        self, environment: Environment, hosts: Iterable[str], variables: Mapping[str, str], secrets: Collection[str]
    ) -> None:
        labels = {
            value: f"<{name}>"
            for name, value in variables.items()
            if len(value) >= 8 and not _PUBLIC_VALUE.fullmatch(value)
        }
        for index, host in enumerate(sorted({environment.host, *hosts} - {""}), start=1):
            labels[host] = labels[host.partition(".")[0]] = f"node-{index}"
        if environment.user:
            labels[environment.user] = "user"
        labels |= environment.places
        self._labels, self._secrets = labels, secrets
        self._gpus: dict[str, str] = {}
        words = "|".join(map(re.escape, sorted(labels, key=len, reverse=True))) or "(?!)"
        self._private = re.compile(rf"(?<![A-Za-z0-9])(?:{words})(?![A-Za-z0-9])")

    def __call__(self, text: str) -> str:
        text = without(self._secrets, text)
        text = _UUID.sub(lambda match: self._gpus.setdefault(match[0], f"GPU-{len(self._gpus)}"), text)
        return _HOME.sub("<home>", self._private.sub(lambda match: self._labels[match[0]], text))

    def tree(self, value: object) -> object:
        """Scrub the strings in decoded JSON. Keys are the format's, and stay."""
        if isinstance(value, dict):
            return {key: item if key in _VOCABULARY else self.tree(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.tree(item) for item in value]
        return self(value) if isinstance(value, str) else value
