from reviewdesk.expectations.rules import Fact, Suite, total

ROWS = "select referred + audits as arrivals, completed, closed from changed"


def suite(fact: Fact) -> Suite:
    sent = "select count(*) from cases where (decision = 'review' or audited)"
    reviewed = fact(f"{sent} and reviewers > 0")
    return [
        total("arrivals", fact(sent), "every referral and audit arrives"),
        total("completed", reviewed, "every first review is counted"),
        total("closed", reviewed, "every reviewed case is closed"),
    ]
