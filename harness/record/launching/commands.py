"""Command lines that a user gives as one option."""

import shlex
import shutil

from ...model.errors import InputError


def split_command(text: str, option: str) -> list[str]:
    """Quotes work as in a shell, but no shell reads the text."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from error
    if not words or not shutil.which(words[0]):
        raise InputError(f"{option}: {words[0] if words else 'the command'} was not found")
    return words
