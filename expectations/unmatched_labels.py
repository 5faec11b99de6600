from reviewdesk.expectations.rules import Fact, Suite, rows

ROWS = "select line from changed"


def suite(fact: Fact) -> Suite:
    labels = """
        select case_id from standing_reviews
        union all
        select case_id from outcomes anti join recheck_outcomes using (batch, line)
    """
    waiting = fact(f"select count(*) from ({labels}) anti join rebuilt_cases using (case_id)")
    return [rows(waiting, "every label without a case is listed")]
