"""Run a function twice, from its bytecode and from its printed text, to compare what each does.

Both are turned into one small language. Values are hashes of where they came from, so a call's record differs
if any argument does. A call is as hostile as it may be: it overwrites each variable that it is given.
"""

import json
import re
import struct
import zlib

from pakfs.assets.bytecode.reading import string_of

_OPERATORS = dict(
    re.findall(
        r"(\w+) (\S+)",
        "Add + Subtract - Multiply * Divide / Percent % Less < LessEqual <= Greater > GreaterEqual >= "
        "EqualEqual == NotEqual != And & Or | Xor ^ BooleanAND && BooleanOR ||",
    )
)
_LEVELS = [
    ["||"],
    ["&&"],
    ["|"],
    ["^"],
    ["&"],
    ["==", "!="],
    ["<", "<=", ">", ">="],
    ["+", "-"],
    ["*", "/", "%"],
]
_TOKEN = re.compile(r'//.*|\$?"(?:[^"\\]|\\.)*"|-?\d[\d.]*(?:e[-+]\d+)?|\w+|->|::|[-+=!<>]=|&&|\|\||\S')
_TEMPORARY = re.compile("CallFunc_|K2Node_|Temp_|___")
_HARMLESS = re.compile(
    r"Kismet(Math|String|Text)Library:|:Array_(Length|LastIndex|Find|Contains|IsValidIndex)$"
)
_INTEGERS = {0x1D: "<i", 0x35: "<q", 0x24: "<B"}
_FIXED = {0x27: True, 0x28: False, 0x2A: "", 0x2D: "", 0x25: 0, 0x26: 1}
THIS = ("const", "<this>")


def _leaf(path):
    return re.split("[.:]", path)[-1]


def _real(stored):
    return "const", struct.pack("<f", struct.unpack("<f" if len(stored) == 4 else "<d", stored)[0])


class FromBytecode:
    """`program` has a list of instructions for each function, and labels are (function, offset)."""

    def __init__(self, scripts):
        self.program, self.labels, self.harmless = [], {}, set()
        for script in scripts:
            self.name = script.name
            self.labels[script.name] = len(self.program)
            for statement in script.statements:
                self.labels[script.name, statement.offset] = len(self.program)
                self.resume = None
                instruction = self.statement(statement.expr.op, statement.expr)
                self.program.append(("later", instruction[1], self.resume) if self.resume else instruction)

    def statement(self, opcode, expr):
        operands, value = expr.operands, self.value
        if opcode in (0x1B, 0x1C, 0x45, 0x46) and _leaf(operands[0].text).startswith("ExecuteUbergraph"):
            return "goto", (_leaf(operands[0].text), struct.unpack("<i", operands[1][0].operands[0])[0])
        forms = {
            (0x0F, 0x14, 0x5F): lambda: ("set", value(operands[-2]), value(operands[-1])),
            (0x64,): lambda: ("set", self.local(operands[0].text), value(operands[1])),
            (0x31, 0x39): lambda: ("set", value(operands[0]), self.make(operands[-1])),
            (0x3B,): lambda: ("set", value(operands[0]), self.pairs(operands[-1])),
            (0x61,): lambda: (
                "set",
                value(operands[1]),
                ("make", [value(operands[2]), ("const", operands[0].text)]),
            ),
            (0x5C, 0x62): lambda: (
                "do",
                ("call", "+-"[opcode == 0x62], value(operands[0]), [value(operands[1])]),
            ),
            (0x5D,): lambda: ("do", ("call", "Clear", value(operands[0]), [])),
            (0x06,): lambda: ("goto", (self.name, operands[0])),
            (0x07,): lambda: ("unless", value(operands[1]), (self.name, operands[0])),
            (0x4C,): lambda: ("push", (self.name, operands[0])),
            (0x4D,): lambda: ("unless", ("const", False), None),
            (0x4F,): lambda: ("unless", value(operands[0]), None),
            (0x04, 0x53, 0x4E): lambda: ("return",),
            (0x5A, 0x5E, 0x0B): lambda: ("do", THIS),
        }
        return next((form() for opcodes, form in forms.items() if opcode in opcodes), None) or (
            "do",
            value(expr),
        )

    def local(self, name):
        return ("temp" if _TEMPORARY.match(name) else "var"), name

    def make(self, members):
        return "make", list(map(self.value, members))

    def pairs(self, members):
        return "make", [self.make(members[at : at + 2]) for at in range(0, len(members), 2)]

    def value(self, expr):
        opcode, operands, value = expr.op, expr.operands, self.value
        if opcode in _FIXED or opcode in _INTEGERS:
            return "const", _FIXED[opcode] if opcode in _FIXED else struct.unpack(
                _INTEGERS[opcode], operands[0]
            )[0]
        return _VALUES[opcode](self, expr, operands, value)

    def context(self, opcode, owner, inner):
        if inner.op in (0x01, 0x02):
            holder = self.make([owner]) if opcode == 0x12 else self.value(owner)
            return "field", holder, inner.operands[0].text
        is_static = owner.op == 0x20 and _leaf(owner.operands[0].text).startswith("Default__")
        return self.call(inner, None if is_static else self.value(owner), is_static)

    def call(self, expr, owner=None, is_static=False):
        path, arguments = expr.operands[0].text, expr.operands[1]
        name = path if expr.op in (0x1B, 0x45) else path.rpartition(":")[2]
        latent = [
            one for one in arguments if one.op == 0x2F and one.operands[0].text.endswith(".LatentActionInfo")
        ]
        if latent:
            link = latent[0].operands[2][0]
            self.resume = (self.name, link.operands[0]) if link.op == 0x5B else None
            has_world = (is_static or expr.op == 0x68) and arguments[0].op == 0x17
            arguments = [one for one in arguments[has_world:] if one not in latent]
        values = list(map(self.value, arguments))
        if "KismetMathLibrary:" in path and name == "Not_PreBool":
            return "not", values[0]
        if "KismetMathLibrary:" in path and name.partition("_")[0] in _OPERATORS and len(values) == 2:
            return "op", _OPERATORS[name.partition("_")[0]], *values
        self.harmless.update([name] if _HARMLESS.search(path) else [])
        # A number that has to be converted cannot be passed by reference.
        self.harmless.update(
            (name, at) for at, value in enumerate(values) if "_ImplicitCast" in str(value[1])
        )
        return "call", name, owner, values

    def text(self, text):
        strings = [("const", string_of(string)) for string in text.strings]
        return ("make", strings) if text.table else strings[0] if strings else ("const", "")

    def switch(self, switch):
        cases = [(self.value(case), self.value(result)) for case, result in switch.cases]
        return "select", self.value(switch.subject), cases


def _by_opcode(forms):
    return {opcode: form for opcodes, form in forms.items() for opcode in opcodes}


_VALUES = _by_opcode(
    {
        (0x00, 0x48): lambda self, e, o, value: self.local(o[0].text),
        (0x01,): lambda self, e, o, value: ("field", THIS, o[0].text),
        (0x02,): lambda self, e, o, value: ("field", ("make", [THIS]), o[0].text),
        (0x42,): lambda self, e, o, value: (
            "part",
            value(o[1]),
            ("const", re.sub(r"_\d+_\w{32}$", "", o[0].text)),
        ),
        (0x6B,): lambda self, e, o, value: ("part", value(o[0]), value(o[1])),
        (0x19, 0x1A, 0x12): lambda self, e, o, value: self.context(e.op, o[0], o[-1]),
        (0x51, 0x38, 0x67): lambda self, e, o, value: value(o[-1]),
        (0x1B, 0x1C, 0x45, 0x46, 0x68): lambda self, e, o, value: self.call(e),
        (0x63,): lambda self, e, o, value: ("call", "Broadcast", value(o[1]), list(map(value, o[2]))),
        (0x69,): lambda self, e, o, value: self.switch(o[0]),
        (0x2E, 0x13, 0x52, 0x54, 0x55): lambda self, e, o, value: self.make(o[1:]),
        (0x2F, 0x65, 0x3D): lambda self, e, o, value: self.make(o[-1]),
        (0x3F,): lambda self, e, o, value: self.pairs(o[-1]),
        (0x1E, 0x37): lambda self, e, o, value: _real(o[0]),
        (0x22, 0x23): lambda self, e, o, value: ("make", list(map(_real, o[0]))),
        (0x2B,): lambda self, e, o, value: (
            "make",
            [("make", list(map(_real, part))) for part in (o[0][:4], o[0][4:7], o[0][7:])],
        ),
        (0x1F, 0x34): lambda self, e, o, value: ("const", string_of(e)),
        (0x20, 0x21): lambda self, e, o, value: ("const", o[0].text),
        (0x29,): lambda self, e, o, value: self.text(o[0]),
        (0x11,): lambda self, e, o, value: ("const", bool(o[1][0])),
        (0x17,): lambda self, e, o, value: THIS,
    }
)


def _plain(token):
    return json.loads(token[1:]) if token.startswith("$") else token


class FromText:
    """The same from a view. It reads the text as a programmer would, knowing only the manual."""

    def __init__(self, view):
        self.program = [("unless", ("const", False), None), ("return",)]
        self.labels, self._open = {"pop": 0, "return": 1}, []
        for line in view.replace("  for (;;) {\n", "  while (true) {\n").splitlines():
            self.tokens = [token for token in _TOKEN.findall(line) if not token.startswith("//")]
            if line.startswith(("class ", "};")):
                self.section = None
            elif line.startswith("}"):
                self.program.append(("return",))
            elif line and line[0] != " ":
                self._heading()
            elif self.section and self.tokens:
                self._line()

    def _heading(self):
        start = self.tokens.index("(")
        self.section = _plain(self.tokens[start - 1])
        self.labels[self.section] = len(self.program)
        pairs = zip(self.tokens[start + 1 :], self.tokens[start + 2 :], strict=False)
        self.locals = {_plain(token) for token, following in pairs if following in ",)"}

    def _here(self, label):
        self.labels[label] = len(self.program)

    def _take(self, *wanted):
        if self.tokens[: len(wanted)] != list(wanted):
            return False
        del self.tokens[: len(wanted)]
        return True

    def _target(self):
        name = _plain(self.tokens.pop(0))
        if self._take("::"):
            return name, self.tokens.pop(0)
        return (self.section, name) if re.fullmatch(r"L\d+", name) else name

    def _line(self):
        tokens, add = self.tokens, self.program.append
        if tokens[0] == "}":
            self._close()
        elif tokens[0] in ("if", "while"):
            self._begin(tokens.pop(0), object())
        elif tokens[1:] == [":"]:
            self._here((self.section, tokens[0]))
        elif tokens[0] in ("break", "continue"):
            loop = next(block for block in reversed(self._open) if block[0] == "while")
            add(("goto", loop[1 if tokens[0] == "break" else 2]))
        elif self._take("goto", "pop"):
            add(("unless", ("const", False), None))
        elif self._take("goto"):
            add(("goto", self._target()))
        elif self._take("push", "("):
            add(("push", self._target()))
        elif self._take("return"):
            add(("return",))
        elif not {"(", "=", "+=", "-="} & set(tokens):
            self.locals.add(_plain(tokens[-2]))
        else:
            self._statement()

    def _begin(self, kind, end):
        start, otherwise = object(), object() if kind == "if" else end
        self._here(start)
        self.program.append(("unless", self._primary(), otherwise))
        self._open.append((kind, end, start if kind == "while" else otherwise))

    def _close(self):
        kind, end, other = self._open.pop()
        self.program.append({"while": ("goto", other), "then": ("return",)}.get(kind, ("goto", end)))
        if kind == "if":
            self._here(other)
        if self._take("}", "else", "if"):
            self._begin("if", end)
        elif self._take("}", "else"):
            self._open.append(("else", end, None))
        else:
            self._here(end)

    def _statement(self):
        waits, add = self._take("co_await"), self.program.append
        value, resume = self._value(), object()
        if self._take("="):
            add(("set", value, self._value()))
        elif self.tokens[0] in ("+=", "-="):
            add(("do", ("call", self.tokens.pop(0)[0], value, [self._value()])))
        elif waits or self._take("then"):
            self._open += [] if waits else [("then", object(), None)]
            self.program += [("later", value, resume), ("return",) if waits else ("goto", self._open[-1][1])]
            self._here(resume)
        else:
            add(("do", value))
        assert self.tokens in ([";"], ["{"]), self.tokens

    def _value(self):
        value = self._operation(0)
        if not self._take("?"):
            return value
        if_true = self._operation(0)
        assert self._take(":")
        return "select", value, [(("const", False), self._operation(0)), (("const", True), if_true)]

    def _operation(self, level):
        if level == len(_LEVELS):
            return ("not", self._operation(level)) if self._take("!") else self._postfix()
        value = self._operation(level + 1)
        while self.tokens[0] in _LEVELS[level]:
            value = "op", self.tokens.pop(0), value, self._operation(level + 1)
        return value

    def _list(self, end):
        values = []
        while not self._take(end):
            value = self._value()
            values.append((value, self._value()) if self._take(":") else value)
            self._take(",")
        return values

    def _postfix(self):
        value = self._primary()
        while self.tokens[0] in ("->", ".", "["):
            if (mark := self.tokens.pop(0)) == "[":
                value = "part", value, self._list("]")[0]
                continue
            name = _plain(self.tokens.pop(0))
            if self._take("("):
                value = "call", name, value, self._list(")")
            else:
                value = ("field", value, name) if mark == "->" else ("part", value, ("const", name))
        return value

    def _primary(self):
        token = self.tokens.pop(0)
        if token in "({":
            return self._list(")")[0] if token == "(" else ("make", self._list("}"))
        if token == "&":
            return "const", _plain(self.tokens.pop(0))
        if token[0] in '"-0123456789' or token in ("true", "false"):
            value = json.loads(token)
            return _real(struct.pack("<d", value)) if isinstance(value, float) else ("const", value)
        if token in ("this", "nullptr"):
            return THIS if token == "this" else ("const", "")
        if token == "Cast":
            del self.tokens[:3]
        return self._named(_plain(self.tokens.pop(0) if self._take("::") else token))

    def _named(self, name):
        if self.tokens[0] == "{" and self.tokens[1:]:
            return self._primary()
        if not self._take("("):
            if name not in self.locals and name.startswith(("_", "graph_")):
                return "temp", (self.section if name[0] == "_" else "", name)
            return ("var", name) if name in self.locals else ("field", THIS, name)
        arguments = self._list(")")
        if name in ("FName", "FText", "UObject", "FSoftObjectPath", "bool"):
            return arguments[0]
        if name in ("Cast", "Defaults", "Delegate", "LOCTABLE"):
            return "make", arguments
        return (
            ("select", arguments[0], arguments[1:]) if name == "Select" else ("call", name, None, arguments)
        )


class Run:
    """One run of a function. `record` has its calls, and what it stores outside temporaries."""

    def __init__(self, code, function, seed, harmless):
        self.record, self.store, self._assigned = [], {}, set()
        self._seed, self._harmless, self._code = seed, harmless, code
        self._threads, self._steps = [code.labels[function]], 0
        while self._threads and not self.was_cut:
            self._thread(self._threads.pop(0))

    @property
    def was_cut(self):
        return len(self.record) >= 60 or self._steps >= 1500

    def _thread(self, at):
        stack, labels = [], self._code.labels
        while not self.was_cut:
            kind, *operands = self._code.program[at]
            at, self._steps = at + 1, self._steps + 1
            if kind == "return":
                return
            if kind == "goto" or (kind == "unless" and not self.value(operands[0]) & 1):
                if operands[-1] is None and not stack:
                    return
                at = stack.pop() if operands[-1] is None else labels[operands[-1]]
            elif kind == "push":
                stack.append(labels[operands[0]])
            elif kind == "set":
                self._set(*operands)
            elif kind != "unless":
                self.value(operands[0])
                self._threads += [labels[label] for label in operands[1:]]

    def _hash(self, *parts):
        return zlib.adler32(zlib.crc32(repr((self._seed, parts)).encode()).to_bytes(4)) * 0x9E3779B1 >> 20

    def _set(self, target, value):
        _, key, write = self._place(target)
        write(stored := self.value(value))
        self._assigned.add(key)
        self.record += [] if key[0] == "temp" else [("set", key, stored)]

    def _place(self, node):
        """Return a value, the key of the variable that holds it, and a function that overwrites it."""
        kind = node[0]
        if kind == "part":
            whole, key, write = self._place(node[1])
            index = self.value(node[2])
            return self._hash(whole, index), key, lambda new: write(self._hash(whole, index, new))
        if kind not in ("var", "temp", "field"):
            return self.value(node), ("temp",), lambda new: None
        key = (kind, self.value(node[1]), node[2]) if kind == "field" else node
        unset = 0 if kind == "temp" else self._hash(key)
        return self.store.get(key, unset), key, lambda new: self.store.__setitem__(key, new)

    def _call(self, name, owner, arguments):
        holder = owner and self.value(owner)
        places = list(map(self._place, arguments))
        self.record.append((name, holder, [value for value, _, _ in places]))
        result = self._hash(len(self.record))
        for position, (_, key, write) in enumerate(places):
            is_output = key[0] == "temp" and key not in self._assigned
            if (name not in self._harmless or is_output) and (name, position) not in self._harmless:
                write(self._hash(result, position))
        return result

    def value(self, node):
        kind, *operands = node
        if kind == "const":
            return int(operands[0]) if isinstance(operands[0], bool) else self._hash(operands[0])
        if kind == "call":
            return self._call(*operands)
        if kind == "not":
            return self.value(operands[0]) & 1 ^ 1
        if kind == "op":
            value = self._hash(operands[0].replace("!=", "=="), *map(self.value, operands[1:]))
            return value & 1 ^ (operands[0] == "!=") if operands[0] in ("==", "!=") else value
        if kind == "make":
            return self._hash(*map(self.value, operands[0]))
        if kind == "select":
            return self.value(operands[1][self.value(operands[0]) % len(operands[1])][1])
        return self._place(node)[0]


def differences(scripts, view, seeds=range(4)):
    """Yield each function that does something else as it is printed, with both records."""
    stored, printed = FromBytecode(scripts), FromText(view)
    for name in (script.name for script in scripts if not script.name.startswith("ExecuteUbergraph")):
        for seed in seeds:
            first, second = (Run(code, name, seed, stored.harmless) for code in (stored, printed))
            length = min((len(run.record) for run in (first, second) if run.was_cut), default=None)
            if first.record[:length] != second.record[:length]:
                yield name, first.record, second.record
                break
