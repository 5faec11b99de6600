-- A few cases with different photos, from the latest of the days that has any, in an order that is random but repeatable.
select min(case_id) as case_id, image
from cases
where day between '{first}' and '{last}' and image is not null and {condition}
group by image
order by max(day) desc, hash(image)
limit {most}
