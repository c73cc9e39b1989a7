"""An intrinsic builds ops in the same way in a kernel and under `jit`."""

import numpy as np
import pytest
from xdsl import irdl

import cubelet as cb
from cubelet.extend import intrinsic


@irdl.irdl_op_definition
class UnknownOp(irdl.IRDLOperation):
    name = "unknown.op"
    source = irdl.operand_def()
    result = irdl.result_def()


@intrinsic
def by_value(builder, x):
    return builder.value(UnknownOp, [x], x.type)


@intrinsic
def by_insertion(builder, x):
    return builder.insert(UnknownOp.create(operands=[x], result_types=[x.type])).result


@pytest.mark.parametrize("function", [by_value, by_insertion])
@pytest.mark.parametrize("in_kernel", [True, False])
def test_its_ops_have_the_line_of_the_call(function, in_kernel):
    def use(x):
        x[0] = function(x[0])

    with pytest.raises(cb.CompileError, match=r"no pattern lowers unknown\.op") as caught:
        (cb.kernel(use)[1, 1] if in_kernel else cb.jit(use))(np.ones(2))
    assert caught.value.location.line == use.__code__.co_firstlineno + 1
