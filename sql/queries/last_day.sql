-- One row: the latest day up to `yesterday` that has cases, or else the first one after it. `monitors` has no strays.
select coalesce(
    (select max(day) from monitors where monitor = 'volume' and value > 0 and day <= getvariable('yesterday')),
    (select coalesce(min(day) filter (day > getvariable('yesterday')), max(day)) from daily_devices)
)
