"""Parse an edited JSON view, however it was saved."""

import json
import re
from typing import Any

from pakfs.assets.document.facts import take_facts
from pakfs.assets.properties.problems import show
from pakfs.assets.source import EditError
from pakfs.support.text import decode_text

_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}]')


class _RepeatedKeyError(ValueError):
    pass


def parse_document(data: bytes, keep_facts: bool = False) -> list[Any]:
    """Return the list of exports in a JSON file, less their facts, or raise EditError with the line."""
    try:
        text = decode_text(data)
        document = DECODER.decode(text)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise EditError(f"line {line}: not {error.encoding.upper()} text; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        raise EditError(_syntax_problem(error)) from None
    except _RepeatedKeyError:
        raise EditError(*_repeated_keys(text)) from None
    except (RecursionError, ValueError):
        raise EditError("the JSON nests too deeply, or has a number with thousands of digits") from None
    if not isinstance(document, list):
        raise EditError(f"expected a list of the package's objects, got {show(document)}")
    if not keep_facts:
        take_facts(document)
    return document


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise _RepeatedKeyError
    return members


# Python writes NaN bare; the view has it as a string.
DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=str)


def _syntax_problem(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 2]
    if not error.doc.strip():
        return "the file is empty; remove it to get the unedited view back"
    if before.endswith(",") and after.startswith(("]", "}")):
        line = before.count("\n") + 1
        return f"line {line}: not valid JSON: a comma after the last element"
    cause = "JSON has no comments" if after in ("//", "/*") else error.msg.removesuffix(" at")
    return f"line {error.lineno}, column {error.colno}: not valid JSON: {cause}"


def _repeated_keys(text: str) -> list[str]:
    """Return a problem for each repeated key. The parser gives no lines, so the text is scanned again."""
    problems = []
    objects: list[dict[str, int]] = [{}]
    line, counted = 1, 0
    for token in _TOKEN.finditer(text):
        if token[0] == "{":
            objects.append({})
        elif token[0] == "}" and len(objects) > 1:
            objects.pop()
        elif token[2]:
            line, counted = line + text.count("\n", counted, token.start()), token.start()
            try:
                key = json.loads(token[1])
            except ValueError:
                break
            if key in objects[-1]:
                problems.append(f"line {line}: the key {show(key)} is already on line {objects[-1][key]}")
            objects[-1].setdefault(key, line)
    return problems
