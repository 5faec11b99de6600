-- One row per case of the touched days. `weight` is how many accepted cases it stands for: 0 unless it is sampled.
-- `model_weight` also gives weight 1 to reviewed referrals. Isolated outcomes get none: they are biased to mistakes.
with sampled as (
    select
        rebuilt_cases.*,
        decision = 'accept' as is_accepted,
        is_accepted and coalesce(sample.whole, false) as on_whole_day,
        is_reviewed_audit(audited, reviewers, holds) or audit_outcome_at is not null as is_audit_answered,
        if(is_accepted, inclusion_probability(audit_probability, coalesce(own_audit_probability, own_rate), sample), 0)
            as probability,
        -- A log may accept a case that has no prediction, which is neither right nor wrong.
        if(predicted_class is null, 0, sampling_weight(is_audit_answered, probability, sample)) as weight,
        if(is_accepted, label_status(rebuilt_cases), 'agreed') as status,
        if(is_accepted, receipt, null) as receipt
    from rebuilt_cases
    left join (from day_samples where is_latest) as sample using (day)
    left join own_audits using (day, known_on, device)
    left join receipt_weights using (day, known_on, receipt_id)
)

select
    sampled.*,
    probability > 0 as on_sampled_day,
    is_error and status = 'certain' and not on_whole_day as is_certain_error,
    audited and not on_whole_day and not is_audit_answered as audit_open,
    if(
        is_accepted,
        weight,
        (is_error is not null and (reviewers > 0 or audit_outcome_at is not null or referrals_labelled))::int
    ) as model_weight,
    if(decision = 'review' and reviewers > 0, greatest(epoch_us(first_reviewed_at) - epoch_us(arrived_at), 0) / 60e6, null)
        as wait_minutes,
    if(decision = 'review' and reviewers = 0, minutes_into(day, arrived_at), null) as pending_since
from sampled
left join labelled_referrals using (day)
