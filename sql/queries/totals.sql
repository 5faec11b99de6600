-- One row: the counts over all days that `status` shows.
select
    (select coalesce(sum(cases), 0) from daily_coverage) as cases,
    (select count(*) from quarantine) as quarantined,
    (select count(*) from unmatched_labels) as unmatched_labels,
    (select coalesce(max(before_arrival), 0) from reviewer_quality) as reviews_before_arrival
