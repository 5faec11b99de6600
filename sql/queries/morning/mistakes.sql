-- The accepted cases of the last two weeks that are known to be wrong, the most confident first. An image that several
-- cases share is listed once, but counted in `total` each time.
with recent as (
    select *, true_class as label, count(*) over () as total
    from confident_mistakes
    where day between getvariable('last') - 13 and getvariable('last')
)

from recent
qualify row_number() over (partition by coalesce(image, case_id) order by confidence desc, day desc, case_id) = 1
order by confidence desc, logit_margin desc nulls last, day desc, case_id
limit getvariable('rows')
