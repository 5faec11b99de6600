-- The accepted cases of the last two weeks that are known to be wrong, the most confident first.
select *, count(*) over () as total
from confident_mistakes
where day between getvariable('last') - 13 and getvariable('last')
order by confidence desc, day desc, case_id
limit getvariable('rows')
