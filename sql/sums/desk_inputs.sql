-- One row per day: a hash of what its queue is planned from, other than its cases. It is replaced whole.
-- A roster row also decides whether the 32 days before it have a roster: see `capacity`.
with settings as (
    select hash(list(shifts order by shifts), getvariable('cases_per_reviewer_hour'), getvariable('max_backlog')) as settings
    from shifts
),

hashes as (
    select day, hash(queue, is_stray, settings) as hash from desk_days, settings
    union all
    select starts_at::date - 32, hash(sequence, starts_at, ends_at, reviewers, cases_per_reviewer_hour) from lake_roster
)

select day, sum(hash) as inputs
from hashes
group by day
