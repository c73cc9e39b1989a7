"""Source locations, between xDSL's attributes and our errors."""

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, LocationAttr
from xdsl.ir import Operation

from cubelet.core.errors import SourceLocation
from cubelet.dialects.attributes import string


def location_attr(location: SourceLocation) -> FileLineColLoc:
    return FileLineColLoc(string(location.file), IntAttr(location.line), IntAttr(location.column))


def source_at(place: LocationAttr) -> SourceLocation | None:
    if isinstance(place, FileLineColLoc):
        return SourceLocation(place.filename.data, place.line.data, place.column.data)
    return None


def source_of(op: Operation | None) -> SourceLocation | None:
    """Where an op came from, or failing that, the nearest op around it."""
    while op is not None:
        if source := source_at(op.location):
            return source
        op = op.parent_op()
    return None
