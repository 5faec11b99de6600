-- One row per lake row of a case that may have several. The first stands, and each later one that agrees with those
-- before it fills what they left empty, which gives `filled`. The others are conflicts.
with recursive copies as (
    select *, row_number() over (partition by case_id order by sequence, line) as place
    from lake_decisions
    join ledger_sequences using (sequence)
    where case_id in (select case_id from lake_decisions where raw is not null)
),

compared as (
    select
        this.batch, this.sequence, this.line, this.origin, this.origin_line, this.case_id, this.raw, this.place,
        this.place > 1 and this.format_version = 1 as by_old_rule,
        case
            when this.place = 1 then true
            when by_old_rule then same_case_in_format_1(this, earliest)
            else same_capture(this, earliest)
        end as comparable,
        struct_update(case_details(this), slices := if(by_old_rule, map {}, case_details(this).slices)) as details
    from copies as this
    join copies as earliest on this.case_id = earliest.case_id and earliest.place = 1
),

-- A recursive fold, since a list of each case's rows would not spill to disk.
versions as (
    select
        case_id,
        details,
        row_number() over (partition by case_id order by min(place)) as step,
        count(*) over (partition by case_id) as steps
    from compared
    where comparable
    group by case_id, details
),

folded as (
    select case_id, step, steps, details as filled from versions where step = 1
    union all
    select case_id, later.step, later.steps, if(details_agree(filled, details), fill_details(filled, details), filled)
    from folded
    join versions as later using (case_id)
    where later.step = folded.step + 1
),

merged as (
    select case_id, filled from folded where step = steps
)

select compared.* exclude (by_old_rule, comparable, details), filled, not (comparable and details_agree(filled, details)) as conflicts
from compared
join merged using (case_id)
