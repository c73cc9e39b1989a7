"""What the ops that print or raise share: a message, and the scalars that fill it."""

from xdsl import irdl
from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from cubelet.core import messages
from cubelet.core.abi import MAX_MESSAGE_VALUES
from cubelet.dialects.types import item_of

MESSAGE_FORMAT = (
    "$template (` ` `(` $values^ `:` type($values) `)`)? (`labels` $labels^)? attr-dict"
)


class MessageOp(irdl.IRDLOperation):
    """See `cubelet.core.messages` for the template."""

    template = irdl.prop_def(StringAttr)
    labels = irdl.opt_prop_def(ArrayAttr[StringAttr])

    @property
    def label_texts(self) -> list[str]:
        return [label.data for label in self.labels or ()]

    def verify_message(self, values: tuple[SSAValue, ...]) -> None:
        items = [item_of(value) for value in values]
        if len(items) > MAX_MESSAGE_VALUES or any(item.width for item in items):
            raise VerifyException(f"a message shows at most {MAX_MESSAGE_VALUES} scalars")
        try:
            messages.render(self.template.data, [item.dtype.numpy.type(0) for item in items])
        except ValueError as error:
            raise VerifyException(f"bad message template: {error}") from None
