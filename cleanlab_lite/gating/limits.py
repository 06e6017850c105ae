"""The limit of each kind of issue, by default or from --max-issues."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.report.issues import IssueKind
from cleanlab_lite.report.set_issues import MISNAMED_CLASS, TITLES
from cleanlab_lite.settings import GateConfig

_LIMIT = re.compile(r"\s*([\w-]+)\s*=\s*(\d*\.?\d+)\s*(%?)\s*", re.ASCII)


@dataclass(frozen=True)
class Limit:
    value: float
    is_rate: bool = False

    def allows(self, count: int, total: int) -> bool:
        return count <= self.value * (total if self.is_rate else 1) + 1e-9

    def __str__(self) -> str:
        return f"{self.value:.2%}" if self.is_rate else f"{self.value:.0f}"


def issue_limits(config: GateConfig, kinds: Sequence[IssueKind]) -> dict[str, Limit]:
    """The limit of each issue kind that has one, by default or from the options."""
    gated = (k for k in kinds if k.gate_rule or (k.gated_if_new and config.baseline))
    limits = {kind.name: Limit(0) for kind in gated} | {"leak": Limit(config.max_leaks)}
    limits |= dict.fromkeys(TITLES if config.baseline else [MISNAMED_CLASS], Limit(0))
    known, given = [*(kind.name for kind in kinds), *TITLES], config.max_issues or ()
    for text in [given] if isinstance(given, str) else given:
        name, limit = _parse(text)
        if name not in known or (limit.is_rate and (limit.value > 1 or name in TITLES)):
            raise InputError(
                f"--max-issues takes KIND=N, such as blurry=10 or duplicate=2%, not '{text}'. "
                f"The kinds are: {listing(known, 30)}. The last three take only a count."
            )
        limits[name] = limit
    return limits


def _parse(text: str) -> tuple[str, Limit]:
    """The kind and the limit in KIND=N. The kind is empty if the text has another form."""
    if not (found := _LIMIT.fullmatch(text)):
        return "", Limit(0)
    name, number, percent = found.groups()
    limit = Limit(float(number) / 100, True) if percent else Limit(float(number), "." in number)
    return name.lower().replace("-", "_"), limit
