-- One row per rebuilt day with scored referrals: whether all of them have a label that is not a complaint.
select day, bool_and(labelled_unprompted) as referrals_labelled
from rebuilt_cases
where decision = 'review' and predicted_class is not null
group by day
