-- One row per hold, lifted or not. A device is held as a value of the slice 'device'.
select
    hold_id,
    slice,
    value,
    note,
    placed_at::timestamptz as placed_at,
    recall_since::date as recall_since,
    lifted_at::timestamptz as lifted_at,
    lift_note
from ledger_holds
