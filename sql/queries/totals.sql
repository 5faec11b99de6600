-- One row: the counts over all days that `status` shows.
select
    (select coalesce(sum(cases), 0) from daily_coverage) as cases,
    (select count(*) from quarantine) as quarantined,
    -- By difference, so that `status` can read a warehouse from before an upgrade, which has no such column.
    (select coalesce(sum(rows_read - stored - duplicates - quarantined), 0) from batches where status = 'stored') as waiting,
    (select count(*) from unmatched_labels) as unmatched_labels,
    (select coalesce(max(before_arrival), 0) from reviewer_quality) as reviews_before_arrival
