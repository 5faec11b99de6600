"""Parse the four forms in which a file can give scores into one set of columns."""

from reviewdesk.errors import Refused
from reviewdesk.inbox.parse.parser import Parser, number_of, text_of
from reviewdesk.inbox.readers.source import Column
from reviewdesk.names import fold

ROUNDING = 0.001  # how far a probability may stray past 0 or 1
MIN_PROBABILITY = 1e-38  # replaces a probability of 0, whose logarithm is not finite
FORMS = "logit_<class> for each class, a logits list, prob_<class> for each class, or predicted_class with confidence"

NO_SCORES = {
    "logits": "null::double[]",
    "top_probability": "null::double",
    "logged_class": "null::varchar",
    "logged_confidence": "null::double",
    "fallback": "null::varchar",
}


def read_scores(parser: Parser, *, required: bool = True) -> bool:
    """Add the columns of `NO_SCORES` to the parser's output, and return whether the file has scores.

    Of several forms the first is used, except that a policy on a selection score takes the file's `confidence`.
    """
    classes, policy = parser.settings.classes, parser.context.policy
    logits, probabilities = _class_columns(parser, "logit"), _class_columns(parser, "prob")
    listed, predicted, confidence = map(parser.find, ("logits", "predicted_class", "confidence"))
    parser.outputs |= NO_SCORES

    if predicted and confidence and policy and policy.selection_score:
        _read_confidence(parser, predicted, confidence)
    elif len(logits) == len(classes):
        _refuse_other_classes(parser, list(logits.values()))
        _read_logits(parser, _list_of(parser, list(logits.values())))
    elif listed:
        _read_logits(parser, _read_list(parser, listed))
    elif len(probabilities) == len(classes):
        _read_probabilities(parser, _list_of(parser, list(probabilities.values())))
    elif len(classes) == 2 and probabilities:
        given = _list_of(parser, list(probabilities.values()))
        other = f"[round(1 - {given}[1], 15)]"  # unrounded, 1 - .07 is just below a threshold of .93
        _read_probabilities(parser, f"{given} || {other}" if classes[0] in probabilities else f"{other} || {given}")
    elif predicted and confidence:
        _read_confidence(parser, predicted, confidence)
    else:
        prefix, found = ("logit", logits) if logits else ("prob", probabilities)
        absent = ", ".join([f"{prefix}_{name}" for name in classes if name not in found][:10])
        if found or required:
            parser.report_missing(absent if found else f"scores ({FORMS}; the classes are {', '.join(classes[:10])})")
        return False
    return True


def _class_columns(parser: Parser, prefix: str) -> dict[str, Column]:
    names = {name: [f"{prefix}_{name}"] for name in parser.settings.classes}
    for spelling, name in parser.settings.spellings.items():
        names[name].append(f"{prefix}_{spelling}")
    return {name: column for name in names if (column := parser.find(*names[name]))}


def _refuse_other_classes(parser: Parser, used: list[Column]) -> None:
    """Dropping a class's logit would silently inflate every softmax confidence."""
    for name, columns in parser.columns.items():
        if name.startswith("logit") and name != fold("logits") and not set(columns) & set(used):
            raise Refused(
                f'"{columns[0].name}" is the logit of no class in reviewdesk.toml. Add its class, or rename the column.'
            )


def _list_of(parser: Parser, columns: list[Column]) -> str:
    if all(column.type != "VARCHAR" for column in columns):
        parser.values["_numbers"] = f"[{', '.join(map(number_of, columns))}]"
        return "_numbers"
    # A list comprehension, because DuckDB takes seconds to plan a macro call for each of 1,000 columns.
    parser.values["_texts"] = texts = f"[{', '.join(f'{column.sql}::varchar' for column in columns)}]"
    parser.values["_numbers"] = f"[read_number(text) for text in {texts}]"
    unreadable = "[read_number(text) is null and not is_blank(nullif(trim(text), '')) for text in _texts]"
    parser.reject_if(f"list_count(_numbers) < len(_numbers) and list_bool_or({unreadable})", "unreadable_scores", "")
    return "_numbers"


def _read_list(parser: Parser, column: Column) -> str:
    def cast(_: Column | None) -> str:
        if column.type.endswith("]"):
            return f"try_cast({column.sql} as double[])"
        return f"read_numbers({text_of(column)})"

    parser.cast("_numbers", column, cast, "unreadable_scores")
    parser.reject_if(f"len(_numbers) not in (0, {len(parser.settings.classes)})", "wrong_logit_count", column.name)
    return "_numbers"


def _usable(parser: Parser, numbers: str) -> str:
    """Set the `fallback` output, and return SQL for whether the scores are complete and finite."""
    complete = f"coalesce(list_count({numbers}) = {len(parser.settings.classes)}, false)"
    finite = f"isfinite(list_sum({numbers}))"
    parser.outputs["fallback"] = (
        f"case when not {finite} then 'nonfinite_logits' when not {complete} then 'missing_scores' end"
    )
    return f"({complete} and {finite})"


def _read_logits(parser: Parser, numbers: str) -> None:
    parser.outputs["logits"] = f"case when {_usable(parser, numbers)} then {numbers} end"


def _read_probabilities(parser: Parser, numbers: str) -> None:
    usable, numbers = _usable(parser, f"({numbers})"), f"({numbers})"
    tolerance = min(max(0.005 * len(parser.settings.classes), 0.02), 0.2) + 1e-9  # each may be rounded to two decimals
    parser.reject_if(
        f"{usable} and (list_min({numbers}) < {-ROUNDING} or list_max({numbers}) > {1 + ROUNDING}"
        f" or abs(list_sum({numbers}) - 1) > {tolerance})",
        "invalid_probabilities",
        "",
    )
    parser.outputs["logits"] = f"case when {usable} then [ln(greatest(p, {MIN_PROBABILITY})) for p in {numbers}] end"
    parser.outputs["top_probability"] = f"case when {usable} then least(list_max({numbers}), 1) end"


def _read_confidence(parser: Parser, predicted: Column, confidence: Column) -> None:
    parser.class_name("_class", predicted)
    parser.cast("_confidence", confidence, number_of, "unreadable_scores")
    if (policy := parser.context.policy) and not policy.selection_score:
        parser.reject_if(
            f"logged_decision is null and isfinite(_confidence) and _confidence not between 0 and {1 + ROUNDING}",
            "invalid_probabilities",
            confidence.name,
        )
    usable = "_class is not null and isfinite(_confidence)"
    parser.outputs |= {
        "logged_class": f"case when {usable} then _class end",
        "logged_confidence": f"case when {usable} then _confidence end",
        "fallback": "case when not isfinite(_confidence) then 'nonfinite_logits' "
        "when _class is null or _confidence is null then 'missing_scores' end",
    }
