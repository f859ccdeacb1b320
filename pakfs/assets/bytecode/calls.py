"""What a call is: its function's name and class, and the operator that stands for it."""

import functools
from typing import NamedTuple

from pakfs.assets.bytecode import opcodes as op
from pakfs.assets.bytecode.opcodes import Expr, leaf_name

_MATH = "/Script/Engine.KismetMathLibrary"
_BY_PREFIX = {
    "Add": "+",
    "Subtract": "-",
    "Multiply": "*",
    "Divide": "/",
    "Percent": "%",
    "Less": "<",
    "LessEqual": "<=",
    "Greater": ">",
    "GreaterEqual": ">=",
    "EqualEqual": "==",
    "NotEqual": "!=",
    "And": "&",
    "Or": "|",
    "Xor": "^",
}
_BY_NAME = {"BooleanAND": "&&", "BooleanOR": "||", "Not_PreBool": "!"}


class Callee(NamedTuple):
    name: str
    owner: str  # the bare name of its class; empty if the call goes by name
    is_library: bool  # of the engine's basic libraries, which change no object that they return a value for
    operator: str


def callee_of(call: Expr) -> Callee:
    """Describe the function of any call but a delegate's."""
    return _callee(call.operands[0].text, call.op in op.FINAL_CALLS, len(call.operands[1]))


@functools.lru_cache(4096)
def _callee(text: str, is_path: bool, argument_count: int) -> Callee:
    owner, colon, name = text.rpartition(":")
    if not (is_path and colon):
        return Callee(leaf_name(text) if is_path else text, "", False, "")
    prefix, underscore, _ = name.partition("_")
    operator = _BY_NAME.get(name) or _BY_PREFIX.get(prefix if underscore else "", "")
    # Some comparisons take a tolerance as well.
    if owner != _MATH or argument_count != (1 if operator == "!" else 2):
        operator = ""
    is_library = owner.startswith(("/Script/Engine.Kismet", "/Script/Engine.Blueprint"))
    return Callee(name, leaf_name(owner), is_library and owner.endswith("Library"), operator)


def operator_of(expr: Expr) -> str:
    return callee_of(expr).operator if expr.op in op.FINAL_CALLS else ""
