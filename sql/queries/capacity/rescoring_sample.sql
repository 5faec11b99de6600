-- At most $size images whose stored scores cannot be reused, stratified by device. Half of the sample is allocated in
-- proportion to traffic and half equally, so that a small device has an estimate too.
select *, row_number() over (partition by device_group order by hash(case_id)) as draw
from stored_scores
where from_image and not unscorable and not (candidate_can_reuse and baseline_can_reuse)
qualify count(*) over () <= $size or draw = 1 or draw <= $size / 2 * (
    count(*) over (partition by device_group) / count(*) over () + 1 / count(distinct device_group) over ()
)
order by draw, hash(case_id)
limit $size
