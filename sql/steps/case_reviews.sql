-- One row per reviewed case, with its reviews in order of time.
select
    case_id,
    list_sort(list(struct_pack(finished_at, reviewer, label, started_at, prediction_shown))) as reviews,
    min(sequence) as first_review_sequence
from standing_reviews
group by case_id
