-- One row per release that decided cases on the last day, the busiest first. The active release may be a newer one.
select release, release in (select release from releases where certified) as certified
from cases
where day = getvariable('last') and release is not null
group by release
order by count(*) desc, release
