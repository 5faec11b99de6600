-- One row per day of receipt, study design and arm, from the first review of each scored referral.
-- The experiment is analysed by intention to treat: a case counts in the arm that it was assigned to.
select
    day,
    show_prediction is not null as randomised,
    coalesce(show_prediction, reviews[1].prediction_shown) as shown,
    count(*) as cases,
    count(*) filter (reviews[1].label = predicted_class) as agreed,
    count(*) filter (show_prediction != reviews[1].prediction_shown) as not_as_drawn
from rebuilt_cases
where decision = 'review' and predicted_class is not null and reviews[1].prediction_shown is not null
group by all
