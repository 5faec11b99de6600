from reviewdesk.expectations.rules import Fact, Suite, holds, total

# Every case is looked at, but cases that are alike in all that is checked here make one row of the frame.
ROWS = """
    select
        count(*) as cases,
        reason = 'logged' or (decision = 'accept') = (reason = 'confident') as decided_by_reason,
        reason = 'logged' or (confidence is null) = list_contains(getvariable('fallbacks'), reason) as scored,
        release is not null or reason = 'logged' as has_release,
        selection_score or coalesce(confidence between 0 and 1.001, true) as probability,
        (arrived_at is not null) = (decision = 'review' or audited)
            and coalesce(arrived_at >= received_at, true) as sent,
        is_error is not distinct from (predicted_class != true_class) as judged
    from changed
    group by all
"""


def suite(fact: Fact) -> Suite:
    stored = fact("select sum(stored) from batches where status = 'stored' and kind in ('receipts', 'scores')")
    elsewhere = fact("select sum(cases) from daily_devices anti join touched_day using (day)")
    return [
        total("cases", stored - elsewhere, "every stored case is there, once"),
        holds("decided_by_reason", "only confident cases are accepted"),
        holds("scored", "fallbacks, and no other decided cases, lack a confidence"),
        holds("has_release", "every decision that was not logged names its release"),
        holds("probability", "confidence is a probability, unless it is a selection score"),
        holds("sent", "referrals and audits reach the desk, after they are received"),
        holds("judged", "is_error compares the predicted class with the true one"),
    ]
