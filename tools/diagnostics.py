"""How the tools report errors, and how `expected-error` comments are checked against them."""

import re
import sys
from collections.abc import Callable, Iterable
from typing import NamedTuple

from cubelet.core.errors import Error, SourceLocation


class Diagnostic(NamedTuple):
    severity: str
    """`error`, `warning` or `remark`."""
    message: str
    location: SourceLocation | None = None
    remedy: str | None = None

    @classmethod
    def of(cls, error: Error) -> "Diagnostic":
        return cls("error", error.message, error.location, error.remedy)

    def report(self) -> None:
        sys.stdout.flush()
        print(Error(f"{self.severity}: {self.message}", *self[2:]), file=sys.stderr)


def exit_status(run: Callable[[], int | None]) -> int:
    """Run a tool. A fault in what it was given is reported with no traceback, as status 1."""
    try:
        return run() or 0
    except Error as error:
        Diagnostic.of(error).report()
    except MemoryError:
        Diagnostic("error", "out of memory").report()
    except BrokenPipeError:
        sys.stdout = None  # The reader has left, so the flush at exit would fail too.
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        Diagnostic("error", f"{place}{error.strerror or error}").report()
    return 1


_MARK = re.compile(r"//\s*expected-(error|remark)")
_EXPECTATION = re.compile(r"\s*(?:@(above|below|[-+]\d{1,9}))?\s*\{\{(.*)\}\}\s*")


class _Expectation(NamedTuple):
    severity: str
    text: str
    line: int
    comment: SourceLocation

    def matches(self, found: Diagnostic) -> bool:
        return (
            found.severity == self.severity
            and (found.location is None or found.location.line == self.line)
            and self.text in f"{found.message} {found.remedy or ''}"
        )


def _expectations(text: str, name: str) -> Iterable[_Expectation]:
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if (mark := _MARK.search(line)) is None:
            continue
        comment = SourceLocation(name, number, mark.start() + 1)
        if (parts := _EXPECTATION.fullmatch(line, mark.end())) is None:
            raise Error(f"write this as: expected-{mark[1]} @below {{{{message}}}}", comment)
        if step := {"above": -1, "below": 1}.get(parts[1]):
            target = number + step
            while 0 < target <= len(lines) and lines[target - 1].lstrip().startswith("//"):
                target += step
        else:
            target = number + int(parts[1] or 0)
        yield _Expectation(mark[1], parts[2], target, comment)


def unmet_expectations(text: str, name: str, found: Iterable[Diagnostic]) -> list[Diagnostic]:
    """The diagnostics that no comment of `text` expects, and an error for each unmet comment."""
    pending, faults = list(_expectations(text, name)), []
    for diagnostic in found:
        if match := next((each for each in pending if each.matches(diagnostic)), None):
            pending.remove(match)
        else:
            message = f"unexpected {diagnostic.severity}: {diagnostic.message}"
            faults.append(diagnostic._replace(severity="error", message=message))
    return faults + [
        Diagnostic("error", f"expected {severity} was not produced: {wanted}", comment)
        for severity, wanted, _, comment in pending
    ]
