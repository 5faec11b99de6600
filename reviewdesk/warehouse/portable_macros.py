"""Rewrite macros so that they work in a database that is attached under any name.

DuckDB looks up the names in a view in the view's own database, but those in a macro in the caller's, and a macro cannot
know the name that its database was given. So a published macro depends on no other object: the macros that it calls
are inlined, and the rows that it reads are in a file, or embedded in it as text.
"""

import re
from itertools import zip_longest
from typing import NamedTuple

from reviewdesk.database import Database, one

DEFINITION = re.compile(r"create macro (\w+)\((.*?)\) as (.*?);", re.DOTALL)


class Macro(NamedTuple):
    parameters: str
    body: str

    def called_with(self, arguments: list[str]) -> str:
        values = {}
        for parameter, argument in zip_longest(self.parameters.split(", "), arguments, fillvalue=""):
            name, _, default = parameter.partition(" := ")
            value = argument.removeprefix(f"{name} := ") or default
            values[name] = value if re.fullmatch(r"[\w.]+", value) else f"({value})"
        return "(" + re.sub(rf"(?<![\w.'])({'|'.join(values)})\b", lambda found: values[found[0]], self.body) + ")"


def read_macros(definitions: str) -> dict[str, Macro]:
    """The scalar macros of an SQL file, each with the earlier ones inlined. Calls must keep the parameters' order."""
    macros: dict[str, Macro] = {}
    for name, parameters, body in DEFINITION.findall(re.sub("--.*", "", definitions)):
        macros[name] = Macro(parameters, inlined(body, macros))
    return macros


def inlined(query: str, macros: dict[str, Macro]) -> str:
    for name, macro in macros.items():
        while call := re.search(rf"\b{name}\(", query):
            arguments, rest = _split_arguments(query[call.end() :])
            query = query[: call.start()] + macro.called_with(arguments) + rest
    return query


def embedded(db: Database, rows: str) -> str:
    """A query that gives these rows without reading a table. They are one string, which is quick to store and parse.

    A field is `-` for NULL, empty for 0, and hexadecimal for text. A filter on the first column splits no other field.
    """
    fields, columns = [], []
    for place, (name, kind, *_) in enumerate(db.execute(f"describe {rows}").fetchall(), 1):
        field = "left(line, instr(line, ',') - 1)" if place == 1 else f"string_split(line, ',')[{place}]"
        written, read = f"{name}::varchar", f"nullif({field}, '-')::{kind}"
        if kind == "VARCHAR":
            written, read = f"hex({name})", f"decode(unhex(nullif({field}, '-')))"
        elif kind != "DATE":
            written, read = f"if({name} = 0, '', {written})", f"case when {field} = '' then 0 else {read} end"
        fields.append(f"coalesce({written}, '-')")
        columns.append(f"{read} as {name}")
    text = one(db, f"select coalesce(string_agg(concat_ws(',', {', '.join(fields)}), ' '), '') from ({rows})")
    return f"select {', '.join(columns)} from (select unnest(string_split(nullif('{text}', ''), ' ')) as line)"


def _split_arguments(text: str) -> tuple[list[str], str]:
    """The arguments at the start of `text`, and what follows their closing bracket."""
    arguments, start, depth = [], 0, 0
    for mark in re.finditer(r"[][(){},]", text):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth < 0 or (depth == 0 and mark[0] == ","):
            arguments.append(text[start : mark.start()].strip())
            start = mark.end()
        if depth < 0:
            break
    return arguments, text[start:]
