-- The rules for a case's labels and its sampling weight. The tables apply them to all labels, and the alerts to the
-- labels that were known on each past day.

-- Adds the true class and the state of the reviews to each row of `source`, which has `predicted_class`, `audited`, `holds`,
-- `logged_label`, `reviews` (earliest first) and `outcome_labels` (each overrules those before it). `confirm` is the setting.
create macro resolve_labels(source, confirm) as table
with voted as (
    select
        *,
        [answer for answer, place in reviews if answer.reviewer not in [later.reviewer for later in reviews[place + 1:]]]
            as last_answers,
        -- A reviewer's last answer is their vote, unless it is "cannot judge", which has no label.
        [answer for answer in last_answers if answer.label is not null] as votes,
        -- The most votes first. A tie goes to the earliest answer.
        list_sort([
            {'rank': -len([1 for other in votes if other.label = vote.label]), 'at': vote.finished_at, 'label': vote.label}
            for vote in votes
        ]) as ranking
    from query_table(source)
)

select
    * exclude (last_answers, ranking),
    coalesce(len(last_answers), 0) as reviewers,
    coalesce(len(votes) = 0, false) and reviewers > 0 as cannot_judge,
    ranking[1].label as review_class,
    coalesce(ranking[1 - ranking[1].rank].rank = ranking[1].rank, false) as tied,
    coalesce(outcome_labels[-1].label, logged_label) as outcome_class,
    coalesce(outcome_class, review_class) as true_class,
    case
        when len(outcome_labels) > 0 then outcome_labels[-1].source
        when logged_label is not null then 'label'
        when review_class is not null then 'review'
    end as label_source,
    predicted_class != true_class as is_error,
    logged_label is not null or review_class is not null
        or coalesce(list_bool_or([outcome.source != 'complaint' for outcome in outcome_labels]), false)
        as labelled_unprompted,
    list_min([outcome.observed_at for outcome in outcome_labels if outcome.source = 'audit']) as audit_outcome_at,
    coalesce(list_bool_or([answer.label != predicted_class for answer in reviews]), false) as contradicted,
    -- A reviewer cannot settle their own dispute by answering again.
    coalesce((audited or holds is not null) and (tied or len(votes) = 1 and confirm and contradicted), false) as unconfirmed,
    unconfirmed and outcome_class is null as disputed
from voted;

-- Whether a case that was sent to the desk needs a first or a further review: the rule of the worklist and the queue.
-- `labels` has the columns of `resolve_labels`, and `on_whole_day`: all of its day's accepted cases are labelled.
create macro needs_review(labels) as case
    when labels.reviewers = 0 then not labels.audited or labels.audit_outcome_at is null and not labels.on_whole_day
    when labels.outcome_class is not null or labels.cannot_judge then false
    else labels.reviewers < 3 and (labels.disputed or labels.tied) or labels.reviewers = 1 and labels.second_review
end;

-- Whether a hold recalls an accepted case that it covers: one from its `recall_since` on, or one that a log accepted
-- while it was in force. An open audit is on the worklist already. Once the hold is lifted, only the cases that were
-- reviewed for it stay marked. `stored_in` and `first_reviewed_in` are the sequence numbers of batches.
create macro is_recalled(hold, stored_in, received_at, audited, first_reviewed_in, needs_no_review) as
    stored_in <= coalesce(hold.lifted_after, stored_in)
    and (
        received_at::date >= hold.recall_since::date
        or stored_in > hold.placed_after and coalesce(received_at >= hold.expired_before::timestamptz, true)
    )
    and (not audited or received_at < hold.expired_before::timestamptz)
    and coalesce(first_reviewed_in > hold.placed_after, hold.lifted_after is null and not needs_no_review);

-- How far an accepted case's label can be trusted. `labels` has the columns of `resolve_labels`.
create macro label_status(labels) as case
    when labels.outcome_class is not null then 'certain'
    when labels.disputed or labels.cannot_judge then 'unsettled'
    when labels.is_error then 'unadjudicated'
    when labels.reviewers = 1 then 'one_reviewer'
    else 'agreed'
end;

-- Whether the desk has answered an audit. A case under a hold was reviewed for that, and so is no random sample.
create macro is_reviewed_audit(audited, reviewers, holds) as audited and reviewers > 0 and holds is null;

-- The probability that the user's own audit states for a case. It counts only once that audit's answer has come.
create macro answered_own_probability(audit_outcome_at, own_probability) as
    if(audit_outcome_at is null, null, own_probability);

-- An accepted case's inclusion probability: its chance of being labelled by our audit or by the user's own, which are
-- independent. `sample` is its row of `day_samples`, and `own_probability` is NULL if no own audit covers it.
create macro inclusion_probability(audit_probability, own_probability, sample) as case
    when sample.whole then 1
    else 1 - (1 - coalesce(audit_probability * sample.response_rate, 0))
        * (1 - least(coalesce(own_probability * sample.own_scale, 0), 1))
end;

-- The inverse-probability weight: how many accepted cases a case stands for. It is 0 outside the sample, and never
-- more than the accepted cases of the day.
create macro sampling_weight(is_audit_answered, probability, sample) as case
    when probability > 0 and (sample.whole or is_audit_answered) then 1 / greatest(probability, 1 / sample.accepted)
    else 0
end::double;
