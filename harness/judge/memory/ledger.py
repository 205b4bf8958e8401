"""Sorts the accounts of blocks and handles by what they are, and has each sort write its lines."""

from collections.abc import Sequence

from ...model.records import LEVELS, Book
from ...model.statements import Line
from .blocks import BLOCK_KINDS, block_lines
from .handles import Prices, handle_lines
from .objects import is_object_part, object_lines
from .paths import Member
from .pools import Pools


def ledger_lines(
    book: Book, members: Sequence[Member], prices: Prices, pools: Pools, tensors: Sequence[Line]
) -> list[Line]:
    """`tensors` are the lines whose bytes are to be taken from their pools'."""
    objects, blocks, handles = [], [], []
    for member in members:
        if member.account.kind in ("tensor", *LEVELS) or member.account.pool not in ("", *pools.seen):
            continue
        if is_object_part(member):
            objects.append(member)
        elif member.account.kind in BLOCK_KINDS:
            blocks.append(member)
        elif member.account.kind != "none":
            handles.append(member)
    return [
        *block_lines(blocks, book.stopped, pools, tensors),
        *object_lines(objects, book, prices),
        *handle_lines(handles, book, prices),
    ]
