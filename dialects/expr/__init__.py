"""The tensor operations of each block as a graph of costed nodes, in groups that become kernels."""

from xdsl.ir import Dialect

from cubelet.dialects.expr.groups import GroupOp, YieldOp, producer_of
from cubelet.dialects.expr.nodes import DimAttr, NodeBuilder, NodeOp, node_of

Expr = Dialect("expr", [NodeOp, GroupOp, YieldOp], [DimAttr])
