"""The outcome of one of the gate's rules."""

from dataclasses import dataclass

MAX_CASES = 20


@dataclass(frozen=True)
class Case:
    id: str
    reason: str


@dataclass(frozen=True)
class Check:
    """`cases` are the worst few of `count`, safe to print. `message` holds no user's text."""

    rule: str
    passed: bool
    message: str
    cases: list[Case]
    count: int
