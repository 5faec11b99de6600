-- One row per case, with its stratum and its weight, which is 0 outside the sample. An accepted case is weighted as in
-- `steps/weighted_cases`. Referrals are stratified by device and by decile of confidence, since a desk that cannot
-- review them all may choose by either.
with referrals as (
    select day, bool_and(labelled_unprompted) as all_labelled
    from published_cases
    where decision = 'review' and predicted_class is not null
    group by day
)

select
    rebuilt_cases.* replace (own_device as device),
    decision = 'accept' as is_accepted,
    case
        when is_accepted and predicted_class is null then 0
        when is_accepted then sampling_weight(
            audited and reviewers > 0 and holds is null or audit_outcome_at is not null,
            inclusion_probability(audit_probability, coalesce(own_audit_probability, own_rate), sample),
            sample
        )
        else (reviewers > 0 or audit_outcome_at is not null or coalesce(all_labelled, false) and labelled_unprompted)::int
    end as own_weight,
    coalesce(release, '') as stratum_release,
    if(is_accepted, '', rebuilt_cases.device) as stratum_device,
    case
        when predicted_class is null then -2
        when is_accepted then -1
        else len([edge for edge in getvariable('deciles') if edge < confidence])
    end as stratum_decile
from rebuilt_cases
left join day_samples as sample using (day)
left join own_audits using (day, device)
left join referrals using (day)
