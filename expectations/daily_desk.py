from reviewdesk.expectations.rules import Fact, Suite, total, within

ROWS = "select arrivals, open_cases - overdue as not_overdue from changed"


def suite(fact: Fact) -> Suite:
    today = "getvariable('as_of_hour')::date"
    arrivals = fact(f"select sum(referred + audits + second_reviews) from desk_events where desk_day <= {today}")
    return [
        total("arrivals", arrivals, "every arrival up to the run's day is counted"),
        within("not_overdue", 0, None, "overdue cases are among those waiting"),
    ]
