-- One row per day of receipt: the model's errors that would have been found whatever their first reviewer said, and
-- how many of those that reviewer agreed with. Adjudications and complaints follow from the first review, so are left out.
select day, count(*) as known_errors, count(*) filter (reviews[1].label = predicted_class) as missed
from rebuilt_cases
where is_error and reviews[1].label is not null and (
    second_review and reviewers > 1 and not tied
    or logged_label is not null
    or list_bool_or([outcome.source not in ('adjudication', 'complaint') for outcome in outcome_labels])
)
group by day
