from reviewdesk.expectations.rules import Fact, Suite, total

ROWS = "select count(*) as answers, count(*) filter (review_number = 1) as first_answers from changed"


def suite(fact: Fact) -> Suite:
    return [
        total("answers", fact("select sum(len(reviews)) from rebuilt_cases"), "every answer has a row"),
        total(
            "first_answers", fact("select count(first_reviewed_at) from rebuilt_cases"), "a case has one first answer"
        ),
    ]
