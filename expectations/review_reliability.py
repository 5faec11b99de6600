from reviewdesk.expectations.rules import Fact, Suite, holds, inside, rows, total

ROWS = f"""
    select
        reviewed,
        reviewed >= disputes_checked and disputes_checked >= errors_checked and {inside("measured_miss_rate")} as nested
    from changed
"""


def suite(fact: Fact) -> Suite:
    touched = fact("select count(review_class) from rebuilt_cases where decision = 'accept' and holds is null")
    others = fact("select sum(reviewed) from dispute_days anti join touched_day using (day)")
    return [
        rows(1, "there is one row"),
        total("reviewed", touched + others, "every reviewed acceptance is counted, unless it was recalled"),
        holds("nested", "checked errors are among the checked disputes, and those among the reviewed"),
    ]
