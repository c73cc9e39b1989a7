"""Rules for ops in which each lane has an index of its own: gather, scatter, permute, lookup."""

from xdsl.ir import SSAValue

from cubelet.core.dtypes import DType
from cubelet.core.target import Target
from cubelet.dialects import simd
from cubelet.dialects.types import item_of
from cubelet.lowering.llvm.arrays import from_memory, to_memory
from cubelet.lowering.llvm.function import Function
from cubelet.lowering.llvm.memory import Place, place_of
from cubelet.lowering.llvm.rules import rule
from cubelet.lowering.llvm.types import constant_from_bytes, llvm_type
from cubelet.lowering.llvm.writer import Value, integer, pointer

_MAX_UNROLLED_LANES = 64
_MAX_PERMUTED_REGISTERS = 4
_SLOW_GATHERS = frozenset({"znver1", "znver2", "bdver4"})
_PERMUTES = {32: "llvm.x86.avx2.permd", 64: "llvm.x86.avx512.permvar.si.512"}


def _optional(fn: Function, mask: SSAValue | None) -> Value | None:
    return None if mask is None else fn.value(mask)


@rule(simd.GatherOp)
def emit_gather(fn: Function, op: simd.GatherOp) -> None:
    place = place_of(fn, op)
    value = _gather(fn, place, fn.value(op.indices), _optional(fn, op.mask))
    fn.define(op.result, from_memory(fn, value, place.dtype))


def _gather(fn: Function, place: Place, indices: Value, mask: Value | None) -> Value:
    width = indices.lanes
    if _hardware_gather_wins(fn.target, place.dtype, width, is_masked=mask is not None):
        if fn.target.vector_bytes < 64:
            return _gather_with_avx2(fn, place, indices, _or_all(mask, width))
        zeros = Value(place.element, width, "zeroinitializer")
        operands = f"{_addresses(fn, place, indices)}, {_or_all(mask, width)}, {zeros}"
        call = f"call {zeros.type} @llvm.masked.gather({operands}){place.tag}"
        return fn.let(place.element, width, call)
    if width > _MAX_UNROLLED_LANES:
        buffer = Place(fn.buffer("lanes", width * place.dtype.size), place.dtype)
        _loop_over_lanes(fn, place, indices, mask, buffer, storing=False)
        return buffer.load(fn, width)
    return fn.pack([lane.load(fn) for lane in _lane_places(fn, place, indices, mask)])


def _hardware_gather_wins(target: Target, dtype: DType, width: int, is_masked: bool) -> bool:
    """On Zen 3, scalar loads take two thirds of a gather's time, or as long if they need a mask."""
    if dtype.size < 4 or width < 8 or "avx2" not in target.features or target.cpu in _SLOW_GATHERS:
        return False
    return is_masked or width > _MAX_UNROLLED_LANES or not target.cpu.startswith("znver")


def _gather_with_avx2(fn: Function, place: Place, indices: Value, mask: Value) -> Value:
    """LLVM would not choose these instructions for AMD's CPUs, and would branch on each lane."""
    size, wide = place.dtype.size, indices.element == "i64"
    width, element = 4 if wide or size == 8 else 8, f"i{8 * size}"
    name = f"llvm.x86.avx2.gather.{'q' if wide else 'd'}.{'q' if size == 8 else 'd'}.256"
    actives = fn.split(fn.convert("sext", mask, element), width)
    pieces = [
        fn.call(element, width, name, active.zeros(), place.address, index, active, f"i8 {size}")
        for index, active in zip(fn.split(indices, width), actives, strict=True)
    ]
    whole = fn.window(fn.concatenate(pieces), 0, indices.lanes)
    return fn.convert("bitcast", whole, place.element)


@rule(simd.ScatterOp)
def emit_scatter(fn: Function, op: simd.ScatterOp) -> None:
    place, indices, mask = place_of(fn, op), fn.value(op.indices), _optional(fn, op.mask)
    value, width = to_memory(fn, fn.value(op.value)), indices.lanes
    if place.dtype.size >= 4 and width >= 8 and fn.target.vector_bytes == 64:
        operands = f"{value}, {_addresses(fn, place, indices)}, {_or_all(mask, width)}"
        fn.do(f"call void @llvm.masked.scatter({operands}){place.tag}")
    elif width > _MAX_UNROLLED_LANES:
        buffer = Place(fn.buffer("lanes", width * place.dtype.size), place.dtype)
        buffer.store(fn, value)
        _loop_over_lanes(fn, place, indices, mask, buffer, storing=True)
    else:
        for number, lane in enumerate(_lane_places(fn, place, indices, mask)):
            lane.store(fn, fn.extract(value, number))


def _or_all(mask: Value | None, width: int) -> Value:
    return mask or Value("i1", width, "splat (i1 true)")


def _addresses(fn: Function, place: Place, indices: Value) -> str:
    addresses = place.moved(fn, indices).address
    return f"{addresses.type} align {place.dtype.size} {addresses.text}"


def _safe_addresses(fn: Function, place: Place, indices: Value, mask: Value | None) -> Value:
    """Each lane's address. Inactive lanes point at a dummy, so that none needs a branch."""
    addresses = place.moved(fn, indices).address
    if mask is None:
        return addresses
    dummy = fn.buffer("dummy", 8)
    fn.store(integer(0), dummy, "align 8")
    return fn.select(mask, addresses, fn.splat(dummy, indices.lanes))


def _lane_places(fn: Function, place: Place, indices: Value, mask: Value | None) -> list[Place]:
    lanes = range(indices.lanes)
    if mask is None:
        return [place.moved(fn, fn.extract(indices, lane)) for lane in lanes]
    addresses = _safe_addresses(fn, place, indices, mask)
    return [place._replace(address=fn.extract(addresses, lane)) for lane in lanes]


def _loop_over_lanes(
    fn: Function, place: Place, indices: Value, mask: Value | None, buffer: Place, storing: bool
) -> None:
    """Move each lane between its address and `buffer`, from the lowest up."""
    table = fn.buffer("addresses", 8 * indices.lanes)
    fn.store(_safe_addresses(fn, place, indices, mask), table, "align 64")
    loop = fn.join("lane", [integer("")])
    fn.jump(loop, [integer(0)])
    (lane,) = fn.enter(loop)
    far = place._replace(address=fn.load("ptr", None, fn.advance(table, "ptr", lane), "align 8"))
    near = buffer.moved(fn, lane)
    source, to = (near, far) if storing else (far, near)
    to.store(fn, source.load(fn))
    following = fn.binary("add", lane, integer(1))
    again, end = fn.fork(fn.compare("ult", following, integer(indices.lanes)))
    fn.enter(again)
    fn.jump(loop, [following], fn.program.loop_hint())
    fn.enter(end)


@rule(simd.PermuteOp)
def emit_permute(fn: Function, op: simd.PermuteOp) -> None:
    source, lanes = to_memory(fn, fn.value(op.source)), fn.value(op.lanes)
    dtype = item_of(op.result).dtype
    if _fits_permute(fn, source.lanes):
        value = _permute_in_registers(fn, source, dtype, lanes)
    else:  # Any lane number must stay inside the buffer.
        width = 1 << (source.lanes - 1).bit_length()
        buffer = Place(fn.buffer("permuted", width * dtype.size), dtype)
        buffer.store(fn, fn.window(source, 0, width))
        value = _gather(fn, buffer, fn.binary("and", lanes, lanes.filled(width - 1)), None)
    fn.define(op.result, from_memory(fn, value, dtype))


def _fits_permute(fn: Function, width: int) -> bool:
    size = fn.target.vector_bytes
    return size in _PERMUTES and 4 * width <= _MAX_PERMUTED_REGISTERS * size


def _permute_in_registers(fn: Function, source: Value, dtype: DType, lanes: Value) -> Value:
    """The CPU permutes 32-bit lanes, so narrower ones are widened and wider ones are halved."""
    element = f"i{dtype.size * 8}"
    bits = fn.convert("bitcast", source, element)
    if dtype.size == 8:
        halves = (bits, fn.binary("lshr", bits, bits.filled(32)))
        low, high = (_permute_words(fn, fn.convert("trunc", half, "i32"), lanes) for half in halves)
        paired = [lane + half * low.lanes for lane in range(low.lanes) for half in (0, 1)]
        return fn.reinterpret(fn.shuffle(low, paired, high), source.element, lanes.width)
    words = _permute_words(fn, fn.convert("zext", bits, "i32"), lanes)
    return fn.convert("bitcast", fn.convert("trunc", words, element), source.element)


def _permute_words(fn: Function, source: Value, lanes: Value) -> Value:
    """Permute each register of the source, and let the higher bits of a lane choose among them."""
    width = fn.target.vector_bytes // 4
    registers, pieces = fn.split(source, width), []
    for wanted in fn.split(lanes, width):
        choices = [_permute_register(fn, register, wanted) for register in registers]
        bit = width.bit_length() - 1
        while len(choices) > 1:
            sign = fn.binary("shl", wanted, wanted.filled(31 - bit))
            is_odd = fn.compare("slt", sign, sign.zeros())
            pairs = zip(choices[::2], choices[1::2], strict=False)
            unpaired = choices[len(choices) & ~1 :]
            choices = [*(fn.select(is_odd, odd, even) for even, odd in pairs), *unpaired]
            bit += 1
        pieces += choices
    return fn.window(fn.concatenate(pieces), 0, lanes.lanes)


def _permute_register(fn: Function, register: Value, wanted: Value) -> Value:
    if not fn.target.is_emulated:
        return fn.call("i32", wanted.lanes, _PERMUTES[fn.target.vector_bytes], register, wanted)
    lanes = fn.binary("and", wanted, wanted.filled(wanted.lanes - 1))
    chosen = (fn.convert("zext", fn.extract(lanes, n), "i64") for n in range(lanes.lanes))
    return fn.pack([fn.extract(register, lane.text) for lane in chosen])


@rule(simd.LookupOp)
def emit_lookup(fn: Function, op: simd.LookupOp) -> None:
    dtype, index, data = item_of(op.result).dtype, fn.value(op.index), op.table.data
    count = len(data) // dtype.size
    if index.width and _fits_permute(fn, count):
        table = Value(llvm_type(dtype), count, constant_from_bytes(data, dtype, count))
        value = _permute_in_registers(fn, table, dtype, fn.convert("trunc", index, "i32"))
    else:
        place = Place(pointer(fn.program.table(data)), dtype)
        value = _gather(fn, place, index, None) if index.width else place.moved(fn, index).load(fn)
    fn.define(op.result, value)
