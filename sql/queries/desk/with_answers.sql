-- One row per candidate, with the review page's `unpublished_answers` added to its labels, as the next run will add
-- them. `$case_ids` limits it to some cases, unless it is NULL.
with added as (
    select
        case_id,
        list(struct_pack(finished_at, reviewer, label, started_at, prediction_shown)) filter (task = 'review')
            as new_reviews,
        list(struct_pack(observed_at := finished_at, source := 'adjudication', label) order by finished_at)
            filter (task = 'adjudicate' and label is not null) as new_outcome_labels,
        bool_or(task = 'adjudicate' and label is null) as lead_cannot_judge
    from unpublished_answers
    group by case_id
)

select
    candidates.* replace (
        if(new_reviews is null, reviews, list_sort(list_concat(reviews, new_reviews))) as reviews,
        if(new_outcome_labels is null, outcome_labels, list_concat(outcome_labels, new_outcome_labels))
            as outcome_labels,
        if(lead_cannot_judge, 'cannot_judge', result) as result
    )
from candidates
left join added using (case_id)
where $case_ids is null or case_id in (select unnest($case_ids::varchar[]))
