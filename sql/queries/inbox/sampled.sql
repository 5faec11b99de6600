-- One row per case, with the random samples that it falls in. A case that is too old to sample has no `day`.
with audits as (
    select cases.* replace (
        probability as audit_probability,
        if(probability is null, false, uniform_hash({key} || 'audit', case_id) < probability) as audited
    )
    from {cases} as cases
    left join {draws} as draws
        on draws.day::date = if(decision = 'accept', cases.day, null) and draws.device = cases.device
)

select * replace (
    case
        when day is null or decision = 'accept' and not audited then false
        else uniform_hash({key} || 'second review', case_id) < {second_rate}
    end as second_review,
    case
        when {show_rate} > 0 and day is not null and decision = 'review' and predicted_class is not null
        then uniform_hash({key} || 'show', case_id) < {show_rate}
    end as show_prediction
)
from audits
