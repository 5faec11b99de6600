-- One row per snapshot and receipt with several labelled captures on its day. Captures of one receipt tend to be right
-- or wrong together, so variances treat a receipt as one cluster.
select
    day,
    known_on,
    receipt_id,
    {'weight': sum(cases * weight), 'errors': sum(if(is_error or status = 'unsettled', cases * weight, 0))} as receipt
from weighted_labels
where receipt_id is not null
group by all
