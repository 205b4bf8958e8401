"""Baselines and suppressions: what a project has chosen to live with."""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from .results import Finding, ItemClass
from .units import parse_size

Reason = Annotated[str, Meta(pattern=r"\S")]


class Known(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    case: str
    finding: Finding
    reason: Reason
    world_size: int = 1
    ranks: tuple[int, ...] | None = None


class Scope(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What is known of one tool build on one kind of machine."""

    tool: str
    version: str
    variant: str | None = None
    architecture: str
    driver_branch: str
    blind: bool = False
    same_as: str | None = None
    """An earlier version, whose scope's `known` and `later_cases` hold here too."""
    but: list[str] = []
    """The cases for which they do not."""
    later_cases: list[str] = []
    """The cases marked `later` that had run when it was written."""
    known: list[Known] = []

    @property
    def key(self) -> tuple[str, str, str, str, str]:
        return self.tool, self.version, self.variant or "", self.architecture, self.driver_branch

    def key_of(self, version: str) -> tuple[str, str, str, str, str]:
        return self.tool, version, "", self.architecture, self.driver_branch


class Baseline(Struct, forbid_unknown_fields=True):
    FORMAT: ClassVar[int] = 1

    format: int = FORMAT
    scope: list[Scope] = []

    def __post_init__(self) -> None:
        keys = {scope.key for scope in self.scope}
        for scope in self.scope:
            base = scope.key_of(scope.same_as or "")
            if scope.same_as and not (base in keys and base < scope.key):
                raise ValueError(f"`same_as` of {scope.version}: no earlier scope has the version {scope.same_as}")


class Rule(
    Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, rename={"item_class": "class"}
):
    library: str | None = None
    function: str | None = None
    site: str | None = None
    path: tuple[str, ...] | None = None
    held_by: str | None = None
    item_class: ItemClass | None = None
    max_bytes: Annotated[int, Meta(ge=0)] | str
    reason: Reason

    def __post_init__(self) -> None:
        if not (self.library or self.function or self.site or self.path or self.held_by or self.item_class):
            raise ValueError("a rule needs `library`, `function`, `site`, `path`, `held_by` or `class`")
        try:
            parse_size(str(self.max_bytes))
        except ValueError as error:
            raise ValueError(f"`max_bytes`: {error}") from None

    @property
    def cap(self) -> int:
        return parse_size(str(self.max_bytes))

    def __str__(self) -> str:
        path = " < ".join(self.path or ())
        keys = {"library": self.library, "function": self.function, "site": self.site, "path": path}
        keys |= {"held_by": self.held_by, "class": self.item_class}
        return ", ".join(f"{key} = {value}" for key, value in keys.items() if value)


class Suppressions(Struct, forbid_unknown_fields=True):
    FORMAT: ClassVar[int] = 1

    format: int = FORMAT
    rule: list[Rule] = []
