-- One row per case of the touched days. `weight` is how many accepted cases it stands for: 0 unless it is sampled.
-- Where our audit and the user's own both have answers, each stands for all the cases, and so has half the weight.
-- `model_weight` adds the referrals that can judge the model. Stray outcomes cannot, since they favour mistakes.
select
    cases.*,
    decision = 'accept' as is_accepted,
    is_accepted and whole as on_whole_day,
    is_accepted and (whole or samples > 0) as on_sampled_day,
    audited and not whole and reviewers = 0 and audit_outcome_at is null as audit_open,
    case
        when not is_accepted or is_error is null then 0
        when whole then 1
        when samples = 0 then 0
        else (
            if(audited and (reviewers > 0 or audit_outcome_at is not null and not own_audit), stand_in / audit_probability, 0)
            + if(own_audit and audit_outcome_at is not null, 1 / coalesce(own_audit_probability, own_share), 0)
        ) / samples
    end::double as weight,
    if(
        is_accepted,
        weight,
        (is_error is not null and (reviewers > 0 or audit_outcome_at is not null or referrals_labelled))::int
    ) as model_weight,
    if(decision = 'review' and reviewers > 0, greatest(epoch_us(first_reviewed_at) - epoch_us(arrived_at), 0) / 60e6, null)
        as wait_minutes
from cases
left join day_samples using (day, device)
left join referral_days using (day)
