"""How code is to be compiled and run, as options and environment variables choose."""

import os
from typing import Literal, NamedTuple

from cubelet.core.errors import ArgumentError
from cubelet.core.guards import ABSENT, Guard, Read
from cubelet.core.precision import check_precision

Sanitize = bool | Literal["nan"]

_VARIABLES = ("CUBELET_CPU", "CUBELET_SANITIZE", "CUBELET_INTERPRET")
_SWITCHES = {"": False, "0": False, "false": False, "1": True, "true": True}


class Settings(NamedTuple):
    cpu: str = ""
    sanitize: Sanitize = False
    interpret: bool = False
    strategy: str = "balanced"
    memory_budget: int = 0
    precision: str = "f32"

    def with_environment(self) -> "Settings":
        """The environment fills in what is not set. Sanitized code is always compiled."""
        if self.sanitize not in (False, True, "nan"):
            raise ArgumentError(f"sanitize must be False, True or 'nan', not {self.sanitize!r}")
        check_precision(self.precision)
        is_nan = os.environ.get("CUBELET_SANITIZE") == "nan"
        sanitize = self.sanitize or ("nan" if is_nan else _switch("CUBELET_SANITIZE"))
        interpret = bool(self.interpret or _switch("CUBELET_INTERPRET")) and not sanitize
        cpu = self.cpu or os.environ.get("CUBELET_CPU", "")
        return self._replace(cpu=cpu, sanitize=sanitize, interpret=interpret)


def _switch(name: str) -> bool:
    if (state := _SWITCHES.get(os.environ.get(name, "").lower())) is None:
        raise ArgumentError(f"{name} must be 0 or 1, not {os.environ[name]!r}")
    return state


def environment_guards() -> list[Guard]:
    """Guards that hold while `Settings.with_environment` gives the same."""
    # Going through `os.environ` itself would cost more than a whole launch.
    entries = os.environ._data  # pyright: ignore[reportAttributeAccessIssue]
    return [Guard(Read.ENTRY, entries, key, entries.get(key, ABSENT)) for key in _KEYS]


_KEYS = tuple(map(os.fsencode, _VARIABLES))
