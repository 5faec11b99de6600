-- One row per sampled photo that has a measurement: up to 10,000 from before `began` and as many from then on, both
-- among the cases that meet `chosen` and among the others. The sample is by a hash, so a rebuild draws the same one.
with samples as (
    select
        day >= date '{began}' as is_after,
        {chosen} as is_chosen,
        min_by(struct_pack(day, judged_device, brightness, megapixels, sharpness), hash(case_id), 10000) as photos
    from {cases}
    where coalesce(brightness, megapixels, sharpness) is not null and (is_chosen or not is_after)
    group by all
)

select is_after, is_chosen, unnest(photos, recursive := true)
from samples
order by all
