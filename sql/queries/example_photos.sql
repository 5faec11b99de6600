-- A few cases with different photos, from the latest day that has any, in an order that is random but repeatable.
with drawn as (
    select case_id, day, image
    from {cases}
    where image is not null and {condition}
    order by day desc, hash(case_id)
    limit 50
)

select min(case_id) as case_id, image
from drawn
group by image
order by max(day) desc, hash(image)
limit {most}
