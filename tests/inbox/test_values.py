import math
from datetime import UTC, datetime, timedelta

import pytest
from sandbox import case, outcome, review

from reviewdesk.errors import Refused, UsageError

TIME = "coalesce(fault.reason, strftime(received_at, '%Y-%m-%d %H:%M:%S'))"


def at(*times):
    return [case(number, time) for number, time in enumerate(times)]


def test_times_are_read_however_they_are_written(box, read):
    box.configure('timezone = "Europe/Paris"')
    times = [
        "2026-03-25 15:04",
        "2026-03-25T14:04:00Z",
        "2026-03-25T09:04:00.000-05:00",
        "2026-03-25 16:04:00 +0200",
        "2026/03/25 15:04",
        "25/03/2026 15:04",
        "25.3.26 15:04:00",
        "25 March 2026, 3:04 PM",
        "Mar 25, 2026 2:04:00 pm UTC",
        "25-Mar-26 15:04",
        "20260325150400",
        "1774447440",
        "1774447440000",
        "1774447440.0",
        "46106.6277777778",
        "Wed, 25 Mar 2026 14:04:00 GMT",
        "Wednesday, March 25th, 2026 at 3:04\u202fp.m.",
        "2026-03-25 15:04:00,000",
        "2026-03-25 14:04:00 UTC",
        "2026-03-25 19:34:00 Asia/Kolkata",
    ]
    assert read("scores/a.csv", at(*times), TIME) == ["2026-03-25 14:04:00"] * len(times)


def test_twelve_oclock_is_midnight_before_noon(read):
    found = read("scores/a.csv", at("3/25/2026 12:05 AM", "3/25/2026 12:05 PM", "3/4/2026"), TIME)
    assert found == ["2026-03-25 00:05:00", "2026-03-25 12:05:00", "2026-03-04 00:00:00"]


def test_an_input_has_its_own_zone_for_times_without_an_offset(box, read):
    box.configure('timezone = "Europe/Paris"\n[inputs.scores]\ntimezone = "Asia/Kolkata"')
    assert read("scores/a.csv", at("2026-03-25 15:00"), TIME) == ["2026-03-25 09:30:00"]


def test_times_that_cannot_be_true_are_bad(read):
    soon, later = (datetime.now(UTC) + timedelta(hours=hours) for hours in (29 * 24, 31 * 24))
    found = read("scores/a.csv", at("", "soon", "2026-02-30", "4600", "01-13", "0", "1970-01-01", later, soon), TIME)
    assert found == ["unreadable_time"] * 5 + ["zero_time"] * 2 + ["future_time", f"{soon:%F %T}"]


def test_a_zone_or_an_hour_that_is_unclear_is_not_guessed(read):
    times = at("2026-07-25 15:04:00 BST", "2026-07-25 15:04:00 CST", "2026-07-25 13:04 AM")
    assert read("scores/a.csv", times, TIME) == ["unreadable_time"] * 3


def test_ids_are_text_unless_a_spreadsheet_has_rounded_them(read):
    ids = ["007", "1E5", "1.10", "1.0", "+4930123", "NA", "1.23457E+17", "1,23457E+11"]
    found = read("scores/a.csv", list(map(case, ids)), "coalesce(fault.reason, case_id)")
    assert found == [*ids[:-2], "rounded_id", "rounded_id"]


def test_a_word_for_nothing_is_no_receipt_and_no_device(read):
    rows = [case(1, receipt_id=word, device=word, model_revision=word) for word in ("NA", "NULL", "nan")]
    assert read("scores/a.csv", rows, "receipt_id, device, model_revision") == [(None, "unknown", None)] * 3


def test_the_name_of_the_totals_is_no_device_and_no_reviewer(read):
    assert read("scores/a.csv", [case(1, device="(All)")], "fault.reason") == ["reserved_name"]
    assert read("reviews/a.csv", [review(1, reviewer="(All)")], "fault.reason") == ["reserved_name"]


def test_an_accent_is_one_letter_however_it_is_stored(box, read):
    box.configure(classes=["coup\u00e9", "net"])
    rows = [review(1, "coupe\u0301", reviewer="Zoe\u0308")]
    assert read("reviews/a.csv", rows, "label, reviewer") == [("coup\u00e9", "zo\u00eb")]


def test_a_comma_that_could_mark_thousands_is_not_guessed(read):
    shift = {"starts_at": "2026-03-02 09:00", "ends_at": "2026-03-02 17:00"}
    rows = [shift | {"reviewers": count} for count in ("2,5", "1200", "1,200", "-1", "")]
    assert read("roster/a.csv", rows, "coalesce(fault.reason, reviewers::varchar)") == [
        *("2.5", "1200.0", "ambiguous_number", "unreadable_number", "unreadable_number")
    ]


def test_dates_that_could_be_read_both_ways_need_the_setting(box, read):
    with pytest.raises(Refused, match=r'"03/04/2026" on line 3 could be 3 April or March 4.*\[inputs.scores\]'):
        read("scores/a.csv", at("03/03/2026", "03/04/2026"), TIME)
    with pytest.raises(Refused, match=r"on line 2 has the day first.*on line 3 the month"):
        read("scores/a.csv", at("13/03/2026", "03/13/2026"), TIME)
    for order, day in {"dmy": "2026-02-01", "mdy": "2026-01-02"}.items():
        box.configure(f'[inputs.scores]\ndate_order = "{order}"')
        assert read("scores/a.csv", at("01.02.26"), TIME) == [f"{day} 00:00:00"]


def test_the_date_order_setting_beats_what_the_dates_suggest(box, read):
    box.configure('[inputs.scores]\ndate_order = "dmy"')
    found = read("scores/a.csv", at(*["05/12/2026"] * 100, "12/15/2026"), TIME)
    assert found == ["2026-12-05 00:00:00"] * 100 + ["unreadable_time"]


def test_a_mapped_column_beats_one_that_is_known_by_its_name(box, read):
    box.configure('[inputs.scores]\ncolumns = { predicted_class = "label" }')
    text = "case_id,received_at,label,confidence\n1,2026-03-02,blurred,0.9\n"
    assert read("scores/a.csv", text, "logged_class, label") == [("blurred", None)]
    box.configure('[aliases]\nb = ["ok"]\n[inputs.scores]\ncolumns = { prob_b = "p" }', classes=["a", "b"])
    assert read("scores/a.csv", "case_id,received_at,prob_ok,p\n1,2026-03-02,0.6,0.9\n", "top_probability") == [0.9]


def test_one_column_settles_the_date_order_of_another(read):
    rows = [review(1, started_at="12/03/2026 23:59", finished_at="13/03/2026 00:01")]
    assert read("reviews/a.csv", rows, "month(started_at), fault") == [(3, None)]


def test_columns_are_mapped_and_classes_have_aliases(box, read):
    box.configure(
        'slices = ["country"]\n[aliases]\nreadable = ["ok", "0"]\nblurred = ["1"]\n'
        '[inputs.scores]\ncolumns = { case_id = "id", receipt_id = "id", received_at = "ts", logit_cut_off = "z" }'
    )
    text = "ID,ts,received_at,logit_0,Logit 1,z,label,Country\na,2026-03-02,junk,1,2,3,OK,NA\n"
    found = read("scores/a.csv", text, "case_id, receipt_id, logits, label, slices, fault")
    assert found == [("a", "a", [1, 2, 3], "readable", {"country": "NA"}, None)]


def test_a_mapping_the_wrong_way_round_is_a_wrong_setting(box, read):
    box.configure('[inputs.scores]\ncolumns = { recieved = "received_at" }')
    with pytest.raises(UsageError, match="Did you mean received_at"):
        read("scores/a.csv", at("2026-03-02"), "line")


def test_probabilities_may_be_zero_or_rounded_but_must_be_probabilities(read):
    expected = {
        "1,0,0": None,
        "1.00001,0,0": None,
        ".33,.33,.33": None,
        ".5,.5,.5": "invalid_probabilities",
        "1.2,-.1,-.1": "invalid_probabilities",
        "95,3,2": "invalid_probabilities",
        "0,0,0": "invalid_probabilities",
        "high,0,0": "unreadable_scores",
        ",,": "missing_scores",
        ".9,NA,.1": "missing_scores",
        "nan,nan,nan": "nonfinite_logits",
    }
    text = "case_id,received_at,prob_readable,prob_blurred,prob_cut_off\n"
    text += "".join(f"1,2026-03-02,{cells}\n" for cells in expected)
    assert read("scores/a.csv", text, "coalesce(fault.reason, fallback)") == list(expected.values())
    logits, top = read("scores/a.csv", text, "logits, top_probability")[1]
    assert all(map(math.isfinite, logits))
    assert top == 1


def test_a_list_of_logits_is_read_as_python_or_numpy_prints_it(read):
    lists = ["[1, -2.5, 3e-1]", "[ 1.  -2.5  0.3]", "1; -2,5; 0,3", "[1, 2]", "[1, inf, 2]", "", "[]", "[1, x, 2]"]
    rows = [{"case_id": 1, "received_at": "2026-03-02", "logits": text} for text in lists]
    assert read("scores/a.csv", rows, "logits, coalesce(fault.reason, fallback)") == [
        ([1, -2.5, 0.3], None),
        ([1, -2.5, 0.3], None),
        ([1, -2.5, 0.3], None),
        (None, "wrong_logit_count"),
        (None, "nonfinite_logits"),
        (None, "missing_scores"),
        (None, "missing_scores"),
        (None, "unreadable_scores"),
    ]


def test_a_logit_of_an_unknown_class_refuses_the_file(read):
    with pytest.raises(Refused, match='"logit_torn" is the logit of no class'):
        read("scores/a.csv", "case_id,received_at,logit_readable,logit_blurred,logit_cut_off,logit_torn\n", "line")


def test_optional_cells_are_understood_or_bad_but_never_guessed(read):
    rows = [
        case(1, urgent="Yes", decision="Accepted", label="NA"),
        case(2, urgent="0", decision="refer"),
        case(3, urgent="maybe"),
        case(4, decision="escalate"),
        case(5, label="torn"),
        case(6, confidence=7),
    ]
    assert read("scores/a.csv", rows, "urgent, logged_decision, fault.reason") == [
        (True, "accept", None),
        (False, "review", None),
        (False, None, "unreadable_flag"),
        (False, None, "unknown_decision"),
        (False, None, "unknown_class"),
        (False, None, "invalid_probabilities"),
    ]


def test_bad_reviews_and_outcomes_are_named(read):
    reviews = [
        review(1, "torn"),
        review(2, reviewer=""),
        review(3, started_at="2026-03-04"),
        review(4, "", finished_at=""),
    ]
    assert read("reviews/a.csv", reviews, "fault.reason") == [
        "unknown_class",
        "missing_reviewer",
        "ends_before_start",
        "unanswered",
    ]
    outcomes = [
        outcome(1, "", result="paid"),
        outcome(2, ""),
        outcome(3, audit_probability=0),
        outcome(4, audit_probability=1),
    ]
    assert read("outcomes/a.csv", outcomes, "fault.reason") == [
        None,
        "missing_label",
        "invalid_audit_probability",
        None,
    ]


def test_an_image_has_one_path_whichever_way_it_is_named(box, read):
    paths = ["../photos/a.jpg", "..\\photos\\a.jpg", box.root / "inbox/photos/a.jpg", "/mnt/a.jpg", ""]
    rows = [{"case_id": 1, "received_at": "2026-03-02", "image": path} for path in paths]
    assert read("receipts/a.csv", rows, "image") == ["inbox/photos/a.jpg"] * 3 + ["/mnt/a.jpg", None]


def test_an_outcome_with_an_audit_probability_and_no_source_is_an_audit(read):
    rows = [outcome(1, source="", audit_probability=0.1), outcome(2, source=""), outcome(3, audit_probability=0.1)]
    assert read("outcomes/a.csv", rows, "source") == ["audit", "outcome", "check"]
