-- One row per touched day with scored referrals: whether they all have a label from something other than a complaint.
select day, bool_and(labelled_unprompted) as referrals_labelled
from cases
where decision = 'review' and predicted_class is not null
group by day
