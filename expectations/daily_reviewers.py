from reviewdesk.expectations.rules import Fact, Suite, total, within

ROWS = "select answers, answers - timed as untimed from changed"


def suite(fact: Fact) -> Suite:
    kept = fact("select sum(answers) from daily_reviewers anti join replanned_days using (day)")
    return [
        total("answers", fact("select sum(reviews) from reviewer_days") - kept, "every answer is counted on one day"),
        within("untimed", 0, None, "timed answers are among the answers"),
    ]
