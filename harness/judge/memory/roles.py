"""Says what memory is for, from the framework's frames that made it."""

from ...model.records import ALLOCATIONS, PARTS
from ...model.statements import Purpose
from .libraries import library_named
from .paths import Member
from .set_up import is_frame_of
from .sites import WORKSPACE


def role_of(member: Member) -> Purpose | None:
    """A program's own blocks have none."""
    account, origin = member.account, member.origin
    if account.api == WORKSPACE or (account.kind in ALLOCATIONS and origin.owner not in (None, origin.asker)):
        return "workspaces"
    if account.kind != "tensor":
        return None if account.kind in (*ALLOCATIONS, *PARTS) else "code and handles"
    roles = library_named(account.pool).roles
    found = (role for frame in origin.frames for role, pattern in roles.items() if is_frame_of(pattern, frame))
    return next(found, "other tensors")
