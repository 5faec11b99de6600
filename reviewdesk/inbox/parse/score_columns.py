"""The four ways in which a file can give a case's scores, read into one."""

from reviewdesk.errors import Refused
from reviewdesk.inbox.parse.parser import Parser, number_of, text_of
from reviewdesk.inbox.readers.source import Column
from reviewdesk.names import fold
from reviewdesk.scoring.policy import Policy

ROUNDING = 0.001  # how far a probability may stray past 0 or 1
SMALLEST = 1e-38  # stands in for a probability of 0, whose logarithm is not finite
FORMS = "logit_<class> for each class, a logits list, prob_<class> for each class, or predicted_class with confidence"

NO_SCORES = {
    "logits": "null::double[]",
    "top_probability": "null::double",
    "logged_class": "null::varchar",
    "logged_confidence": "null::double",
    "fallback": "null::varchar",
}


def read_scores(parser: Parser, policy: Policy | None, *, required: bool = True) -> bool:
    """Add the columns of `NO_SCORES` to the parser's, and say whether the file has scores.

    A file that has several forms is read by the first, unless the policy is for the user's own selection score.
    """
    classes = parser.settings.classes
    logits, probabilities = _by_class(parser, "logit"), _by_class(parser, "prob")
    listed, predicted, confidence = map(parser.find, ("logits", "predicted_class", "confidence"))
    parser.outputs |= NO_SCORES

    if predicted and confidence and policy and policy.selection_score:
        _read_confidence(parser, predicted, confidence, policy)
    elif len(logits) == len(classes):
        _refuse_other_classes(parser, list(logits.values()))
        _read_logits(parser, _list_of(parser, list(logits.values())))
    elif listed:
        _read_logits(parser, _read_list(parser, listed))
    elif len(probabilities) == len(classes):
        _read_probabilities(parser, _list_of(parser, list(probabilities.values())))
    elif len(classes) == 2 and probabilities:
        given = _list_of(parser, list(probabilities.values()))
        other = f"[round(1 - {given}[1], 15)]"  # or 1 - .07 would fall just short of a threshold of .93
        _read_probabilities(parser, f"{given} || {other}" if classes[0] in probabilities else f"{other} || {given}")
    elif predicted and confidence:
        _read_confidence(parser, predicted, confidence, policy)
    else:
        prefix, found = ("logit", logits) if logits else ("prob", probabilities)
        absent = ", ".join([f"{prefix}_{name}" for name in classes if name not in found][:10])
        if found or required:
            parser.lacks(absent if found else f"scores ({FORMS}; the classes are {', '.join(classes[:10])})")
        return False
    return True


def _by_class(parser: Parser, prefix: str) -> dict[str, Column]:
    names = {name: [f"{prefix}_{name}"] for name in parser.settings.classes}
    for spelling, name in parser.settings.spellings.items():
        names[name].append(f"{prefix}_{spelling}")
    return {name: column for name in names if (column := parser.find(*names[name]))}


def _refuse_other_classes(parser: Parser, used: list[Column]) -> None:
    """Leaving one logit out would raise every confidence, and nothing else would show it."""
    for name, columns in parser.columns.items():
        if name.startswith("logit") and name != fold("logits") and not set(columns) & set(used):
            raise Refused(
                f'"{columns[0].name}" is the logit of no class in reviewdesk.toml. Add its class, or rename the column.'
            )


def _list_of(parser: Parser, columns: list[Column]) -> str:
    if all(column.type != "VARCHAR" for column in columns):
        parser.values["_numbers"] = f"[{', '.join(map(number_of, columns))}]"
        return "_numbers"
    # One loop, since DuckDB takes seconds to plan a macro for each of 1,000 columns.
    parser.values["_texts"] = texts = f"[{', '.join(f'{column.sql}::varchar' for column in columns)}]"
    parser.values["_numbers"] = f"[read_number(text) for text in {texts}]"
    junk = "[read_number(text) is null and not is_blank(nullif(trim(text), '')) for text in _texts]"
    parser.fault(f"list_count(_numbers) < len(_numbers) and list_bool_or({junk})", "unreadable_scores", "")
    return "_numbers"


def _read_list(parser: Parser, column: Column) -> str:
    def cast(_: Column | None) -> str:
        if column.type.endswith("]"):
            return f"try_cast({column.sql} as double[])"
        return f"read_numbers({text_of(column)})"

    parser.read("_numbers", column, cast, "unreadable_scores")
    parser.fault(f"len(_numbers) not in (0, {len(parser.settings.classes)})", "wrong_logit_count", column.name)
    return "_numbers"


def _usable(parser: Parser, numbers: str) -> str:
    """Set `fallback`, and give SQL for whether there is none."""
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
    slack = min(max(0.005 * len(parser.settings.classes), 0.02), 0.2) + 1e-9  # each may be rounded to two decimals
    parser.fault(
        f"{usable} and (list_min({numbers}) < {-ROUNDING} or list_max({numbers}) > {1 + ROUNDING}"
        f" or abs(list_sum({numbers}) - 1) > {slack})",
        "invalid_probabilities",
        "",
    )
    parser.outputs["logits"] = f"case when {usable} then [ln(greatest(share, {SMALLEST})) for share in {numbers}] end"
    parser.outputs["top_probability"] = f"case when {usable} then least(list_max({numbers}), 1) end"


def _read_confidence(parser: Parser, predicted: Column, confidence: Column, policy: Policy | None) -> None:
    parser.class_name("_class", predicted)
    parser.read("_confidence", confidence, number_of, "unreadable_scores")
    if policy and not policy.selection_score:
        parser.fault(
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
