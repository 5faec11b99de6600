-- One row per lake row that contradicts an earlier one. It is kept by case, not by day, so that a later batch which
-- refers to the row can be counted without reading the case again.
select case_id, origin, origin_line, if(format_version > 1, raw, null) as raw
from repeats
join ledger_sequences on ledger_sequences.sequence = repeats.origin
where conflicts
