"""Which blocks of a region lie on every path to which others."""

from collections.abc import Sequence

from xdsl.ir import Block, Region


class UsesOnEdges:
    """An op, such as a phi, that uses each operand at the end of one of its predecessors."""

    def incoming_blocks(self) -> Sequence[Block]:
        """For each operand, the block that it comes from."""
        raise NotImplementedError


def successors(block: Block) -> Sequence[Block]:
    return block.last_op.successors if block.last_op else ()


def reverse_postorder(region: Region) -> list[Block]:
    """The reachable blocks, each after those that dominate it."""
    if (entry := region.first_block) is None:
        return []
    order: list[Block] = []
    seen, path = {entry}, [(entry, iter(reversed(successors(entry))))]
    while path:
        block, remaining = path[-1]
        if (target := next((b for b in remaining if b not in seen), None)) is None:
            order.append(block)
            path.pop()
        else:
            seen.add(target)
            path.append((target, iter(reversed(successors(target)))))
    return order[::-1]


class Dominators:
    """A region's dominator tree, by the iteration of Cooper, Harvey and Kennedy.

    xDSL's own keeps a set for each block, and is misled by unreachable predecessors.
    """

    def __init__(self, region: Region) -> None:
        self.order = reverse_postorder(region)
        self.parent = self._immediate_dominators()
        """The immediate dominator of each reachable block but the entry."""
        # Numbering the tree depth first makes each subtree a range, so a query takes one step.
        self._size = dict.fromkeys(self.order, 1)
        for block in reversed(self.order[1:]):
            self._size[self.parent[block]] += self._size[block]
        self._first = dict.fromkeys(self.order[:1], 0)
        free = dict.fromkeys(self.order[:1], 1)
        for block in self.order[1:]:
            self._first[block] = free[self.parent[block]]
            free[self.parent[block]] += self._size[block]
            free[block] = self._first[block] + 1

    def _immediate_dominators(self) -> dict[Block, Block]:
        number = {block: position for position, block in enumerate(self.order)}
        parent: dict[Block, Block] = {}
        changed = True
        while changed:
            changed = False
            for source in self.order:
                for target in successors(source):
                    if number[target] == 0:
                        continue
                    common, other = parent.get(target, source), source
                    while common is not other:
                        if number[common] > number[other]:
                            common = parent[common]
                        else:
                            other = parent[other]
                    changed |= parent.get(target) is not common
                    parent[target] = common
        return parent

    def dominates(self, block: Block, other: Block) -> bool:
        """Whether every path to `other` passes `block`, as holds if there is no path at all."""
        if other not in self._first:
            return True
        if block not in self._first:
            return False
        return 0 <= self._first[other] - self._first[block] < self._size[block]
