"""Parse the forms in which a file can give scores into one set of columns."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from reviewdesk.errors import Refused
from reviewdesk.inbox.parse import score_checks
from reviewdesk.inbox.parse.parser import Parser, number_of, text_of
from reviewdesk.inbox.parse.score_checks import ScoreSample
from reviewdesk.inbox.readers.source import Column
from reviewdesk.names import fold
from reviewdesk.scoring.meaning import ROUNDING, sum_tolerance
from reviewdesk.stats.arrays import Floats
from reviewdesk.stats.rounding import UNDERFLOW, are_float16, shortest_decimals, zero_logit

FORMS = (
    "logit_<class> for each class, a logits list, prob_<class> for each class, a probs list, "
    "or predicted_class with confidence"
)
UNKNOWN_CLASS = "_class is null and not is_blank(_class_text)"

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
    logit_list, probability_list = parser.find("logits"), parser.find("probs")
    predicted, confidence = parser.find("predicted_class"), parser.find("confidence")
    parser.outputs |= NO_SCORES
    _read_logged_class(parser, predicted)

    if predicted and confidence and policy and policy.selection_score:
        _read_confidence(parser, predicted, confidence)
    elif _are_complete(parser, logits):
        _refuse_other_classes(parser, list(logits.values()))
        _read_logits(parser, _from_columns(parser, list(logits.values())), listed=False)
    elif logit_list:
        _read_logits(parser, _from_list(parser, logit_list), listed=True)
    elif _are_complete(parser, probabilities):
        _read_probabilities(parser, _from_columns(parser, list(probabilities.values())), listed=False)
    elif probability_list:
        _read_probabilities(parser, _from_list(parser, probability_list), listed=True)
    elif 2 in parser.context.class_counts and len(probabilities) == 1 and probabilities.keys() < set(classes[:2]):
        _read_one_probability(parser, *probabilities.popitem())
    elif predicted and confidence:
        _read_confidence(parser, predicted, confidence)
    elif len(classes) == 2 and logits:
        raise Refused(score_checks.SINGLE_SCORE)
    else:
        prefix, found = ("logit", logits) if logits else ("prob", probabilities)
        absent = ", ".join([f"{prefix}_{name}" for name in classes if name not in found][:10])
        forms = FORMS + "; for two classes, one prob_<class> is enough" * (len(classes) == 2)
        if found or required:
            parser.report_missing(absent if found else f"scores ({forms}; the classes are {', '.join(classes[:10])})")
        return False
    return True


def _class_columns(parser: Parser, prefix: str) -> dict[str, Column]:
    names = {name: [f"{prefix}_{name}"] for name in parser.settings.classes}
    for spelling, name in parser.settings.spellings.items():
        names[name].append(f"{prefix}_{spelling}")
    return {name: column for name in names if (column := parser.find(*names[name]))}


def _are_complete(parser: Parser, columns: dict[str, Column]) -> bool:
    """Whether there is a column for each class, or for each that there was before some were added."""
    return len(columns) in parser.context.class_counts and list(columns) == parser.settings.classes[: len(columns)]


def _refuse_other_classes(parser: Parser, used: list[Column]) -> None:
    """Dropping a class's logit would silently inflate every softmax confidence."""
    for name, columns in parser.columns.items():
        if name.startswith("logit") and name != fold("logits") and not set(columns) & set(used):
            raise Refused(
                f'"{columns[0].name}" is the logit of no class in reviewdesk.toml. Add its class, or rename the column.'
            )


def _read_logged_class(parser: Parser, column: Column | None) -> None:
    parser.values["_class"] = parser.map_distinct(column, parser.settings.class_of)
    parser.values["_class_text"] = text_of(column)
    if column:
        parser.reject_if(f"logged_decision is not null and {UNKNOWN_CLASS}", "unknown_class", column.name)


def _from_columns(parser: Parser, columns: list[Column]) -> ScoreSample:
    """Set `_numbers`, the list of each row's scores, and return a sample of it."""
    if all(column.type != "VARCHAR" for column in columns):
        parser.values["_numbers"] = f"[{', '.join(map(number_of, columns))}]"
    else:
        # A list comprehension, because DuckDB takes seconds to plan a macro call for each of 1,000 columns.
        parser.values["_texts"] = texts = f"[{', '.join(f'{column.sql}::varchar' for column in columns)}]"
        parser.values["_numbers"] = f"[read_number(text) for text in {texts}]"
        unreadable = "[read_number(text) is null and not is_blank(nullif(trim(text), '')) for text in _texts]"
        condition = f"list_count(_numbers) < len(_numbers) and list_bool_or({unreadable})"
        parser.reject_if(condition, "unreadable_scores", columns[0].name if len(columns) == 1 else "")
    # In a log that has grown across a change of classes, the older rows leave the new columns empty.
    if shorter := [count for count in parser.context.class_counts if count < len(columns)]:
        ends = "list_count(numbers) = list_count(numbers[:list_count(numbers)])"
        trimmed = f"if(list_count(numbers) in {shorter} and {ends}, numbers[:list_count(numbers)], numbers)"
        parser.values["_numbers"] = f"[{trimmed} for numbers in [{parser.values['_numbers']}]][1]"
    return _sample_as_decimals(parser, [len(columns), *shorter])


def _from_list(parser: Parser, column: Column) -> ScoreSample:
    def cast(_: Column | None) -> str:
        if column.type.endswith("]"):
            return f"try_cast({column.sql} as double[])"
        return f"read_numbers({text_of(column)})"

    parser.cast("_numbers", column, cast, "unreadable_scores")
    parser.reject_if(f"len(_numbers) not in {(0, *parser.context.class_counts)}", "wrong_logit_count", column.name)
    return _sample_as_decimals(parser, parser.context.class_counts)


def _sample_as_decimals(parser: Parser, widths: list[int]) -> ScoreSample:
    """Sample `_numbers`, and read its float16 or float32 values as the decimals that they stand for."""
    sample, policy = score_checks.sample_scores(parser, widths), parser.context.policy
    if policy and policy.needs_raw_floats:
        return sample
    macro = "float16_decimal" if are_float16(sample.values) else "float32_decimal"
    given = pa.table({"number": sample.values.ravel()})
    if not len(parser.db.from_arrow(given).filter(f"{macro}(number) != number").limit(1)):
        return sample  # most files need no conversion, and it would cost a few percent of their load
    parser.values["_numbers"] = f"[{macro}(number) for number in {parser.values['_numbers']}]"
    if macro == "float16_decimal":
        return replace(sample, values=shortest_decimals(sample.values.astype(np.float16).astype(float), np.float16))
    return replace(sample, values=shortest_decimals(sample.values))


def _usable(parser: Parser, numbers: str) -> str:
    """Set the `fallback` and `logged_class` outputs, and return SQL for whether the scores are complete and finite."""
    counts = ", ".join(map(str, parser.context.class_counts))
    parser.shared["_total"] = f"list_sum({numbers})"
    parser.shared["_complete"] = (
        f"coalesce(list_count({numbers}) = len({numbers}) and len({numbers}) in ({counts}), false)"
    )
    complete, finite = "_complete", "isfinite(_total)"
    parser.outputs["fallback"] = (
        f"case when not {finite} then 'nonfinite_logits' when not {complete} then 'missing_scores' end"
    )
    # A logged class is kept with its logged decision. Where a release decides, it predicts from the scores.
    parser.outputs["logged_class"] = (
        f"case when logged_decision is not null and {complete} and {finite} then _class end"
    )
    return f"({complete} and {finite})"


def _read_logits(parser: Parser, sample: ScoreSample, *, listed: bool) -> None:
    score_checks.check_logits(sample.values)
    score_checks.check_class_order(sample.values, sample, parser.settings.classes, listed=listed)
    parser.outputs["logits"] = f"case when {_usable(parser, '_numbers')} then _numbers end"


def _read_probabilities(parser: Parser, sample: ScoreSample, *, listed: bool) -> None:
    score_checks.check_probabilities(sample.values)
    score_checks.check_class_order(sample.values, sample, parser.settings.classes, listed=listed)
    _output_probabilities(parser, "_numbers", sample.values)


def _read_one_probability(parser: Parser, name: str, column: Column) -> None:
    sample, classes = _from_columns(parser, [column]), parser.settings.classes
    score_checks.check_probability(sample.values, column.name)
    both = ["_numbers[1]", "round(1 - _numbers[1], 15)"]  # unrounded, 1 - .07 is just below a threshold of .93
    step = 1 if name == classes[0] else -1
    probabilities = np.hstack([sample.values, (1 - sample.values).round(15)][::step])
    score_checks.check_class_order(probabilities, sample, classes, listed=False)
    _output_probabilities(parser, f"[{', '.join(both[::step])}]", probabilities)


def _output_probabilities(parser: Parser, numbers: str, sample: Floats) -> None:
    usable, policy = _usable(parser, numbers), parser.context.policy
    parser.shared["_top"] = f"list_max({numbers})"
    parser.reject_if(
        f"{usable} and (list_min({numbers}) < {-ROUNDING} or _top > {1 + ROUNDING}"
        f" or abs(_total - 1) > {sum_tolerance(len(parser.settings.classes))})",
        "invalid_probabilities",
        "",
    )
    if policy and policy.format_version == 1:  # its threshold was chosen with this floor
        logit = f"ln(greatest(p, {UNDERFLOW}))"
    elif parser.context.kind is None:  # labelled cases keep their zeros recognisable, for the build to fill in
        logit = f"ln(if(p > 0, p, {UNDERFLOW}))"
    else:
        logit = f"if(p > 0, ln(p), '{zero_logit(sample)}'::double)"
    parser.outputs["logits"] = f"case when {usable} then [{logit} for p in {numbers}] end"
    parser.outputs["top_probability"] = f"case when {usable} then least(_top, 1) end"


def _read_confidence(parser: Parser, predicted: Column, confidence: Column) -> None:
    parser.reject_if(UNKNOWN_CLASS, "unknown_class", predicted.name)
    sample, policy = _from_columns(parser, [confidence]), parser.context.policy
    if policy and not policy.selection_score:
        own_scale = " If it has a scale of its own, adopt a release with --selection-score."
        score_checks.check_probability(sample.values[sample.undecided], confidence.name, own_scale)
        parser.reject_if(
            f"logged_decision is null and isfinite(_numbers[1]) and _numbers[1] not between 0 and {1 + ROUNDING}",
            "invalid_probabilities",
            confidence.name,
        )
    if not (policy and policy.selection_score):
        score_checks.check_binary_confidence(sample, parser.settings.classes, confidence.name)
    usable = "_class is not null and isfinite(_numbers[1])"
    parser.outputs |= {
        "logged_class": f"case when {usable} then _class end",
        "logged_confidence": f"case when {usable} then _numbers[1] end",
        "fallback": "case when not isfinite(_numbers[1]) then 'nonfinite_logits' "
        "when _class is null or _numbers[1] is null then 'missing_scores' end",
    }
