"""The JVM's arithmetic, in the cases where LLVM's instruction alone would give poison."""

import struct

from codegen_ll.embedding.java.builder import Builder
from codegen_ll.embedding.java.classes import Member
from codegen_ll.embedding.java.symbols import Value, ir_type

_INTEGER_OPERATIONS = {"shr": "ashr", "ushr": "lshr", "div": "sdiv", "rem": "srem"}
_SUFFIXES = {"I": "i32", "J": "i64", "F": "f32", "D": "f64"}
# The methods of java.lang.Math that mean exactly what an intrinsic means.
_INTEGER_INTRINSICS = {"min": "smin", "max": "smax", "abs": "abs"}
_REAL_INTRINSICS = {"min": "minimum", "max": "maximum", "abs": "fabs"} | {
    name: name for name in ("sqrt", "floor", "ceil")
}
_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}


def real(type: str, number: float) -> Value:
    """LLVM writes a constant of either width as the bits of a double."""
    return Value(type, f"0x{struct.pack('>d', number).hex()}")


def _is_real(value: Value) -> bool:
    return value.type in ("float", "double")


def _is_constant(value: Value) -> bool:
    return not value.name.startswith("%")


def negation(out: Builder, value: Value) -> Value:
    text = f"fneg {value}" if _is_real(value) else f"sub {value.type} 0, {value.name}"
    return out.value(value.type, text)


def _shift_count(out: Builder, count: Value, type: str) -> Value:
    mask = int(type[1:]) - 1
    if _is_constant(count):
        return Value(type, str(int(count.name) & mask))
    count = out.value("i32", f"and {count}, {mask}")
    return count if type == "i32" else out.cast("zext", count, type)


def _division(out: Builder, operation: str, left: Value, right: Value) -> Value:
    """MIN / -1 wraps in Java and is undefined in LLVM, so -1 is never the divisor."""
    if out.handlers():
        out.call(f"java.check_divisor.{right.type}", "V", [right])
    if _is_constant(right) and right.name != "-1":
        return out.value(left.type, f"{operation} {left}, {right.name}")
    negates = out.value("i1", f"icmp eq {right}, -1")
    divisor = out.select(negates, Value(right.type, "1"), right)
    result = out.value(left.type, f"{operation} {left}, {divisor.name}")
    return result if operation == "srem" else out.select(negates, negation(out, left), result)


def binary(out: Builder, name: str, left: Value, right: Value) -> Value:
    operation = f"f{name}" if _is_real(left) else _INTEGER_OPERATIONS.get(name, name)
    if operation in ("sdiv", "srem"):
        return _division(out, operation, left, right)
    if "sh" in name:
        right = _shift_count(out, right, left.type)
    return out.value(left.type, f"{operation} {left}, {right.name}")


def conversion(out: Builder, value: Value, source: str, target: str) -> Value:
    """Between two descriptors."""
    if target in "BCS":
        return out.widened(out.narrowed(value, target), target)
    if source in "FD" and target in "IJ":
        name = f"llvm.fptosi.sat.{_SUFFIXES[target]}.{_SUFFIXES[source]}"
        return out.call(name, target, [value], may_throw=False)
    operations = {"IJ": "sext", "JI": "trunc", "FD": "fpext", "DF": "fptrunc"}
    return out.cast(operations.get(source + target, "sitofp"), value, ir_type(target))


def failing(out: Builder, condition: str, left: Value, right: Value, if_nan: int = 0) -> Value:
    """Whether a jump on `condition` is not taken, which is the test that the source has.

    `if_nan` is what `fcmpl` (-1) or `fcmpg` (1) gives for unordered operands.
    """
    test = _OPPOSITES[condition]
    if _is_real(left):
        true_of_nan = test in (("ne", "gt", "ge") if if_nan > 0 else ("ne", "lt", "le"))
        return out.value("i1", f"fcmp {'u' if true_of_nan else 'o'}{test} {left}, {right.name}")
    return out.value("i1", f"icmp {'' if test in ('eq', 'ne') else 's'}{test} {left}, {right.name}")


def three_way(out: Builder, left: Value, right: Value, if_nan: int) -> Value:
    above, below = (failing(out, one, left, right, if_nan) for one in ("le", "ge"))
    return out.select(below, Value("i32", "-1"), out.cast("zext", above, "i32"))


def intrinsic(out: Builder, callee: Member, arguments: list[Value]) -> Value | None:
    result = callee.descriptor[-1]
    if callee.owner != "java/lang/Math" or result not in _SUFFIXES:
        return None
    name = (_REAL_INTRINSICS if result in "FD" else _INTEGER_INTRINSICS).get(callee.name)
    if not name:
        return None
    if name == "abs":
        arguments = [*arguments, Value("i1", "false")]  # abs(MIN) is MIN, not poison.
    return out.call(f"llvm.{name}.{_SUFFIXES[result]}", result, arguments, may_throw=False)
