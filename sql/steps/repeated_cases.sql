-- One row per lake row of a case that may have several. The first stands, and each later one that agrees with those
-- before it fills what they left empty, which gives `filled`. The others are conflicts.
with copies as (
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

merged as (
    select
        case_id,
        list_reduce(
            list(details order by place),
            lambda kept, later: if(details_agree(kept, later), fill_details(kept, later), kept)
        ) as filled
    from compared
    where comparable
    group by case_id
)

select compared.* exclude (by_old_rule, comparable, details), filled, not (comparable and details_agree(filled, details)) as conflicts
from compared
join merged using (case_id)
