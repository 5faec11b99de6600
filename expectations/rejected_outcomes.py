from reviewdesk.expectations.rules import Fact, Suite, holds, total, zero

ROWS = """
    select
        if(day in (from touched_day), referred, 0) as touched,
        referred - reviewed - pending as unaccounted,
        model_right + model_wrong <= referred and reviewer_wrong <= least(reviewed, with_outcome) as nested,
        if(referred = 0, p90_turnaround_minutes is null, median_turnaround_minutes <= p90_turnaround_minutes + 1e-6)
            is true as timed
    from changed
"""


def suite(fact: Fact) -> Suite:
    referred = fact("select count(*) from rebuilt_cases where decision = 'review'")
    return [
        total("touched", referred, "every referral is counted"),
        zero("unaccounted", "every referral is reviewed or pending"),
        holds("nested", "no more cases are judged than there are to judge"),
        holds("timed", "referred cases, and no others, have a turnaround"),
    ]
