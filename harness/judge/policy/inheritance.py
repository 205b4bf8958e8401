"""Most releases of a tool miss the same things. So a baseline's scope may give only how it differs from another."""

from collections.abc import Mapping

from msgspec.structs import replace

from ...model.waivers import Baseline, Known, Scope

Key = tuple[str, str, str, str, str]


def written_out(baseline: Baseline) -> dict[Key, Scope]:
    """Each scope with all that it inherits. It keeps its `same_as`."""
    whole: dict[Key, Scope] = {}
    for scope in sorted(baseline.scope, key=lambda scope: scope.key):
        base = whole[scope.key_of(scope.same_as)] if scope.same_as else replace(scope, known=[], later_cases=[])
        known = [entry for entry in base.known if entry.case not in scope.but]
        seen = [case for case in base.later_cases if case not in scope.but]
        whole[scope.key] = replace(scope, but=[], known=known + scope.known, later_cases=seen + scope.later_cases)
    return whole


def nearest_earlier(scope: Scope, scopes: Mapping[Key, Scope]) -> str | None:
    earlier = (key for key, other in scopes.items() if key < scope.key and key == scope.key_of(other.version))
    return max((scopes[key].version for key in earlier), default=None)


def _difference(scope: Scope, base: Scope) -> Scope:
    own: set[Known] = set(scope.known)
    but = {entry.case for entry in base.known if entry not in own} | (set(base.later_cases) - set(scope.later_cases))
    known = [entry for entry in scope.known if entry.case in but or entry not in base.known]
    seen = [case for case in scope.later_cases if case in but or case not in base.later_cases]
    return replace(scope, but=sorted(but), known=known, later_cases=seen)


def shortened(whole: Mapping[Key, Scope]) -> Baseline:
    scopes = (whole[key] for key in sorted(whole))
    return Baseline(scope=[_difference(s, whole[s.key_of(s.same_as)]) if s.same_as else s for s in scopes])
