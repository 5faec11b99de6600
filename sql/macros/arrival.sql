-- When a case reaches the desk, if it is sent there: on receipt, or at the next scheduled run.
-- `arrival` is the setting `desk.arrival`, and `run_times` is the `times` of the case's day in `scheduled_runs`.
create macro arrival_time(arrival, received_at, from_image, run_times) as case
    when if(arrival = 'auto', from_image, arrival = 'scheduled')
        then list_min([run_at for run_at in run_times if run_at >= received_at])
    else received_at
end;
