-- One row per candidate, with its stratum and its weight, which is 0 outside the sample. An accepted case is weighted
-- as in `steps/weighted_cases`. Referrals are stratified by device and by decile of confidence, since a desk that
-- cannot review them all may choose by either.
with labelled_referrals as (
    select day, bool_and(labelled_unprompted) as all_labelled
    from candidates
    where not is_accepted and predicted_class is not null
    group by day
)

select
    candidates.*,
    case
        when not is_accepted then (reviewers > 0 or is_audit_answered or all_labelled is true and labelled_unprompted)::int
        when predicted_class is null then 0
        else sampling_weight(
            is_audit_answered,
            inclusion_probability(audit_probability, coalesce(own_audit_probability, own_rate), sample),
            sample
        )
    end as own_weight,
    coalesce(release, '(logged)') as stratum_release,
    if(is_accepted, '', candidates.device) as stratum_device,
    case
        when predicted_class is null then -2
        when is_accepted then -1
        else len([edge for edge in getvariable('deciles') if edge < confidence])
    end as stratum_decile
from candidates
left join day_samples as sample using (day)
left join labelled_referrals using (day)
left join daily_devices as listed using (day, device)
left join own_audits on own_audits.day = candidates.day and own_audits.device = coalesce(listed.device, '(other)')
