-- One row per lake row of an outcome that may have several. The first stands, and each later one that agrees with those
-- before it fills what they left empty. The others are conflicts; in format version 1, so is any row that differs.
with copies as (
    select *, source as author, observed_at as given_at, struct_pack(label, result, audit_probability) as details
    from lake_outcomes
    anti join invalid_outcomes using (sequence, line)
    where case_id in (select case_id from lake_outcomes where raw is not null)
),

compared as (
    select
        *,
        row_number() over same_outcome as place,
        format_version > 1 or details is not distinct from first(details) over same_outcome as comparable
    from copies
    join original_times('copies') using (case_id, author, given_at)
    join ledger_sequences using (sequence)
    window same_outcome as (partition by case_id, source, original_time order by sequence, line)
),

merged as (
    select
        case_id,
        source,
        original_time,
        list_reduce(
            list(details order by place),
            lambda kept, later: if(outcomes_agree(kept, later), fill_outcome(kept, later), kept)
        ) as filled
    from compared
    where comparable
    group by case_id, source, original_time
)

select
    batch, sequence, line, origin, origin_line, raw, place, case_id, observed_at, source, filled.*,
    not (comparable and outcomes_agree(filled, details)) as conflicts
from compared
join merged using (case_id, source, original_time)
