from datetime import date, timedelta

from reviewdesk.alerts.operations import IntakeRow, bad_inputs, failed_runs
from reviewdesk.lake.acceptances import Acceptance
from reviewdesk.lake.runs import Run

START = date(2026, 3, 2)
ACCEPTED = Acceptance("id", "quarantine", None, str(START), "", None)


def day(index):
    return START + timedelta(days=index)


def batch(index, bad, rows=1000):
    return IntakeRow(day(index), "b", "f.csv", rows, bad, None)


def run(index, refusal=None):
    return batch(index, 0)._replace(batch=None, refusal=refusal)


def spans(incidents):
    return [(each.opened_on, each.resolved_on) for each in list(incidents)]


def test_bad_rows_are_an_incident_until_a_nights_batches_are_clean():
    intake = [batch(0, 10), batch(1, 4, rows=8), batch(2, 11), run(3), batch(4, 300), batch(5, 0)]
    assert spans(bad_inputs(intake, [])) == [(day(2), day(5))]


def test_a_refused_file_is_an_incident_while_runs_refuse_it():
    intake = [run(0), run(1, "f.csv was refused."), batch(2, 0), run(2, "f.csv was refused."), run(3)]
    assert spans(bad_inputs(intake, [])) == [(day(1), day(3))]


def test_an_accepted_share_of_bad_rows_is_quiet_until_it_doubles():
    intake = [batch(0, 50), batch(1, 60), batch(2, 100), batch(3, 101)]
    assert [each.opened_on for each in bad_inputs(intake, [ACCEPTED])] == [day(0), day(3)]


def test_accepting_a_refused_file_hides_no_other_trouble_and_ends_when_the_file_is_mended():
    old = [run(index, "f.csv was refused.") for index in range(5)]
    other = run(2, "g.csv was refused.")._replace(file="g.csv")
    intake = [*old[:3], other, old[3], batch(4, 300), old[4], batch(5, 0), run(5), run(6, "f.csv was refused.")]
    assert spans(bad_inputs(intake, [ACCEPTED]))[1:] == [(day(2), day(3)), (day(4), day(5)), (day(6), None)]


def test_failed_runs_in_a_row_are_one_incident():
    statuses = ["published", "failed", "failed", "unchanged", "failed"]
    runs = [Run(n, "", f"{day(n // 2)}T02:00:00+00:00", "UTC", status) for n, status in enumerate(statuses)]
    assert spans(failed_runs(runs)) == [(day(0), day(1)), (day(2), None)]
