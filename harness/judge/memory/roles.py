"""Says what memory is for, from the framework's frames that made it."""

from ...model.analysis import Purpose
from ...model.records import ALLOCATIONS, PARTS
from .libraries import library_named
from .paths import ResolvedSite
from .set_up import is_frame_of
from .sites import WORKSPACE


def role_of(resolved: ResolvedSite) -> Purpose | None:
    """A program's own blocks have none."""
    site, origin = resolved.site, resolved.origin
    if site.api == WORKSPACE or (site.kind in ALLOCATIONS and origin.owner not in (None, origin.asker)):
        return "workspaces"
    if site.kind != "tensor":
        return None if site.kind in (*ALLOCATIONS, *PARTS) else "code and handles"
    roles = library_named(site.pool).roles
    found = (role for frame in origin.frames for role, pattern in roles.items() if is_frame_of(pattern, frame))
    return next(found, "other tensors")
