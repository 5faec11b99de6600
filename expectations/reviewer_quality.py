from reviewdesk.expectations.rules import Fact, Suite, holds, inside, total

ROWS = f"""
    select
        if(period = 'all', reviews, 0) as reviews,
        reviews >= greatest(timed, before_arrival, adjudicated + checked)
            and {inside("adjudicated_error")} and {inside("outcome_error")} as sound
    from changed
"""


def suite(fact: Fact) -> Suite:
    touched = fact("select sum(len(reviews)) from rebuilt_cases")
    others = fact("select sum(reviews) from reviewer_days anti join touched_day using (day)")
    return [
        total("reviews", 2 * (touched + others), "every review is counted for its reviewer and for the desk"),
        holds("sound", "parts are within the whole, and errors within their intervals"),
    ]
