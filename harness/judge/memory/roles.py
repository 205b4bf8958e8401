"""Says what memory is for, from the framework's frames that made it."""

from ...model.analysis import Purpose
from ...model.records import ALLOCATIONS, PARTS
from .libraries import library_named
from .paths import ResolvedSite
from .set_up import is_frame_of
from .sites import WORKSPACE


def role_of(site: ResolvedSite) -> Purpose | None:
    """A program's own blocks have none."""
    facts, origin = site.facts, site.origin
    if facts.api == WORKSPACE or (facts.kind in ALLOCATIONS and origin.owner not in (None, origin.asker)):
        return "workspaces"
    if facts.kind != "tensor":
        return None if facts.kind in (*ALLOCATIONS, *PARTS) else "code and handles"
    roles = library_named(facts.pool).roles
    found = (role for frame in origin.frames for role, pattern in roles.items() if is_frame_of(pattern, frame))
    return next(found, "other tensors")
