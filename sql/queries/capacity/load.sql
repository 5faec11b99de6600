-- One row per day of `$days`, by its place among them, and hour of the local clock.
select
    list_position($days, day) - 1 as place,
    hour(hour) as clock,
    sum(referred)::double as referred,
    sum(urgent)::double as urgent,
    sum(audits)::double as audits,
    sum(second_reviews)::double as second_reviews
from hourly_queue
where day between $days[1] and $days[-1] and list_contains($days, day)
group by all
