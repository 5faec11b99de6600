"""Scan an exported graph's JSON for strings that torch would execute.

torch evaluates a graph's size expressions, imports the modules that its input and output types name, and writes its
names and operators into Python source. So each string must match an allowlist of what real exports contain.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

_NAME = re.compile(r"[\w .:@#/*+-]*")
_OPERATOR = re.compile(
    r"torch\.ops\.(?!aten\.(from_file|save|_print)\b)(aten|prims|higher_order|quantized_decomposed)(\.\w+){1,2}"
    r"|torch\.sym_\w+|_operator\.(?!call|attrgetter|methodcaller)[a-z]\w*|math\.[a-z]\w*"
)
# sympy's srepr form, such as Mul(Integer(3), Symbol('s7', positive=True)): no attributes or built-in functions.
_EXPRESSION = re.compile(
    r"(?:Symbol\('\w+'|Float\('[\d.e+-]+'|[a-z]+=|(?:[A-Z]\w*|[a-z]+\d+|oo|int_oo|true|false|\d+)\b|[(), *+-])*"
)
_PATTERNS = {"target": _OPERATOR, "as_operator": _OPERATOR, "expr_str": _EXPRESSION}
_NEVER_RUN = ("metadata", "as_string", "as_strings", "guards_code")  # guards are run only when asked for
_HOLDS_JSON = ("in_spec", "out_spec", "context")
_IMPORTS = ("__enum__", "default_factory_module")


def unsafe_text(value: Any, key: str = "") -> Iterator[str]:
    """Each string in `value` that is not on the allowlist. `key` is the JSON key that holds `value`."""
    match value:
        case dict() if key not in _NEVER_RUN or not all(isinstance(item, str) for item in value.values()):
            for name, item in value.items():
                yield from unsafe_text(name)
                yield from unsafe_text(item, name)
        case list():
            for item in value:
                yield from unsafe_text(item, key)
        case str() if key in _HOLDS_JSON and value.startswith(("[", "{", '"')):
            yield from unsafe_text(json.loads(value))
        case str() if key not in _NEVER_RUN:
            if value in _IMPORTS or not _PATTERNS.get(key, _NAME).fullmatch(value):
                yield value
