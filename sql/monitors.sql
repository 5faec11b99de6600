-- One row per ended day, monitor and device that had something to judge. Arrays mark a missing figure with NaN.
select
    day,
    monitor,
    device,
    state,
    cases,
    round(nullif(columns(['value', 'expected', 'low', 'high', 'mix_effect', 'within_effect']), 'nan'::double), 8)
from judged_monitors
