-- One row per sampled case. A stratum with no label at all is represented by its own cases, as `unlabelled`.
-- A case of under `min_weight` is kept with a chance in proportion to its weight, which bounds the number of rows.
with scaled as (
    select
        weighted.*,
        coalesce(own_weight * scale, 1) as full_weight,
        full_weight * 2 ^ 64 / (hash(case_id)::double + 1) as priority,
        scale is null as is_unlabelled
    from weighted
    join strata using (stratum_release, stratum_device, stratum_decile)
    where (own_weight > 0 or scale is null) and priority >= getvariable('min_weight')
)

select
    case_id,
    coalesce(receipt_id, case_id) as receipt_id,
    day,
    device,
    batch,
    release,
    decided_at,
    image,
    list_contains(getvariable('image_batches'), batch) as from_image,
    logits,
    predicted_class,
    confidence,
    selection_score,
    reason,
    is_accepted as was_accepted,
    if(is_unlabelled, null, true_class) as label,
    case
        when is_unlabelled then 'unlabelled'
        -- Nobody checks a referral's one review, whether or not it contradicts the model.
        when not is_accepted and reviewers = 1 and outcome_class is null and not (cannot_judge or disputed) then 'one_reviewer'
        else label_status(scaled)
    end as status,
    greatest(full_weight, getvariable('min_weight')) as weight,
    priority,
    hash('pilot' || coalesce(scaled.receipt_id, case_id)) / 2 ^ 64 as receipt_draw
from scaled
