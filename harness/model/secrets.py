"""Keeps secrets out of what is stored. Where a report can do without a value, it is left out, secret or not."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import starmap

MASK = "***"
LEAST_LENGTH = 6
"""A shorter secret is masked where it is given, but is not looked for in other text, which it would spoil."""

_KEY = r"(?:api|access|secret|private|license|auth)[_-]?keys?|(?-i:[a-z]Key)"
_NAME = rf"[\w.-]*?(?:{_KEY}|token|secret|passw(?:or)?d|passphrase|credentials?)(?:[_-]?(?:value|string|id))?"
_SHORT_NAME = r"(?:[\w.-]*[_.-])?(?:key|pass|pwd|auth)"
_SECRET_OPTION = re.compile(rf"--?(?!-?no[_-])(?:{_NAME}|{_SHORT_NAME})", re.IGNORECASE)
"""An option such as --no-auth takes no value."""
_VALUE = r"""(?P<secret>"[^"]+"|'[^']+'|[^\s"'&;]+)"""
_WHOLE_WORD = re.compile(rf"(?:{_NAME}|{_SHORT_NAME})=(?P<secret>.+)", re.IGNORECASE | re.DOTALL)
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"(?<![\w-])(?P<secret>(?:sk-|hf_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|nvapi-|AKIA|eyJ)(?=[a-z_-]*[A-Z\d])[\w.-]{16,})",
        r"://[^/\s:@]*:(?P<secret>[^/\s]{6,})@",
        r"\b(?:Bearer|Cookie:) (?P<secret>\S{8,})",
    )
]
"""Secrets that give themselves away in any text."""
_INSIDE_A_WORD = _SHAPES + [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\bCookie: ?(?P<secret>[^\"']+)",
        r"://[^/\s:@]*:(?P<secret>[^/\s]+)@",
        r"://[^/\s:@[]*:(?!\d*/)(?P<secret>[^/\s@]+/[^\s@]*)@",  # a password with a slash, which is no port and path
        r"://(?P<secret>[^/\s:@]{20,})@",
        rf"[?&](?:[\w-]*-)?sig(?:nature)?={_VALUE}",  # a signed URL
        r"\b(?:Bearer|Basic|Authorization: ?\w+) (?P<secret>[\w.~+/=-]{8,})",
        rf"""(?<![\w.-])(?:{_NAME}|{_SHORT_NAME})["']?(?:=|: ?){_VALUE}""",
        rf"(?<!\S)(?:--(?!no[_-])|-g?env +)(?:{_NAME}|{_SHORT_NAME}) +(?!-){_VALUE}",
    )
]
_NOT_SECRETS = re.compile(r"--(?:[\w-]*[_-])?(?:eos|bos|pad|unk|sep|cls|mask|sort)[_-](?:token|key)(=|$)")
_MAX_WORD = 1 << 14

_OPTION = re.compile(r"--|--[a-zA-Z][a-zA-Z_.-]*\d?|-[a-zA-Z]{1,3}\d{,3}")
_NAME_OF_A_VALUE = re.compile(r"-{,2}[a-zA-Z][\w.-]{,40}=(?=[^=])")
_SMALL_NUMBER = re.compile(r"-?\d{,5}(\.\d{1,5})?(e-?\d{1,2})?")
_MODULE = re.compile(r"[a-z_.]+")
_PLAIN_VALUE = re.compile(r"[a-z_-]{,20}|[\d.]{,12}")


def _secrets_of(word: str, previous: str) -> list[str]:
    if _NOT_SECRETS.match(word) or _NOT_SECRETS.match(previous):
        return []
    if _SECRET_OPTION.fullmatch(previous[:_MAX_WORD]) and not word.startswith("--"):
        return [word]
    if previous in ("-u", "--user") and ":" in word:
        return [word.partition(":")[2]]
    if whole := _WHOLE_WORD.fullmatch(word[:_MAX_WORD]):
        return [word[whole.start("secret") :]]
    return [match["secret"].strip("\"'") for pattern in _INSIDE_A_WORD for match in pattern.finditer(word[:_MAX_WORD])]


def _with_previous(words: Iterable[str]) -> Iterator[tuple[str, str]]:
    """In mpiexec's `-genv NAME VALUE`, the name counts as the value's option."""
    previous = ""
    for word in words:
        yield word, previous
        previous = f"--{word}" if previous in ("-env", "-genv") else word


def secrets_in(words: Iterable[str]) -> set[str]:
    """Those that are long enough to look for."""
    found = (secret for pair in _with_previous(words) for secret in _secrets_of(*pair))
    return {secret for secret in found if len(secret) >= LEAST_LENGTH}


def without(secrets: Iterable[str], text: str) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def masked(words: Iterable[str]) -> list[str]:
    return [without(_secrets_of(word, previous), word) for word, previous in _with_previous(words)]


def _is_public(value: str) -> bool:
    is_a_place = value.startswith("/") and all(part.startswith("/") for part in value.split(":") if part)
    return bool(_PLAIN_VALUE.fullmatch(value)) or (is_a_place and any(map(os.path.exists, value.split(":"))))


def named_secrets(environment: Mapping[str, str]) -> set[str]:
    """The values that their variables' names, or their own shapes, give away."""
    return secrets_in(f"{name}={value}" for name, value in environment.items() if name not in ("PWD", "OLDPWD"))


def private_values(environment: Mapping[str, str]) -> set[str]:
    """Any variable may hold a secret, so these are all values but those that plainly do not. Each is one line."""
    values = {*named_secrets(environment), *(value for value in environment.values() if not _is_public(value))}
    return {line for value in values for line in value.splitlines() if len(line) >= LEAST_LENGTH}


def masked_text(text: str, secrets: Iterable[str]) -> str:
    """Without these, and without any that its shape gives away."""
    text = without(secrets, text)
    for pattern in _SHAPES:
        text = without({match["secret"] for match in pattern.finditer(text)}, text)
    return text


def _is_plain(value: str, previous: str) -> bool:
    is_a_module = previous == "-m" and _MODULE.fullmatch(value)
    is_a_file = os.access(value, os.F_OK) or shutil.which(value)
    return bool(_SMALL_NUMBER.fullmatch(value) or is_a_module or is_a_file)


def _outlined(word: str, previous: str) -> tuple[str, str]:
    """The part of it that is kept, and the value that is left out."""
    if _OPTION.fullmatch(word):
        return word, ""
    start = match[0] if (match := _NAME_OF_A_VALUE.match(word)) else ""
    value = word.removeprefix(start)
    return (word, "") if _is_plain(value, previous) and not _secrets_of(word, previous) else (start, value)


def outline(words: Iterable[str]) -> list[str]:
    """A command line with only what cannot be a secret: options' names, small numbers, programs and files."""
    return [kept + MASK if value else kept for kept, value in starmap(_outlined, _with_previous(words))]


def left_out_of(words: Sequence[str]) -> set[str]:
    """What `outline` leaves out, as far as it is long enough to look for in other text."""
    values = (value for _, value in starmap(_outlined, _with_previous(words)))
    return {value for value in values if len(value) >= LEAST_LENGTH} | secrets_in(words)
