-- One row per release that decided cases on the last day. The active release may be a newer one.
select distinct release, release in (select release from releases where certified) as certified
from daily_devices, unnest(string_split(daily_devices.releases, ' ')) as names (release)
where day = getvariable('last')
order by release
