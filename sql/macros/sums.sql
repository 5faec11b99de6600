-- Macros that only the build uses.

-- The counts that `risk_of` takes beside the sums of `evidence`, for use in `columns()`.
create macro risk_counts() as ['cases', 'accepted', 'labelled', 'errors', 'certain_errors', 'on_whole_days'];

-- Sufficient statistics for `error_share`, which add up over any union of groups. A case of weight 0 is not in the sample.
-- `status` is from `label_status`, `receipt` from `receipt_weights`, and a row may stand for several `cases`.
create macro evidence(weight, wrong, status, receipt, cases := 1) as {
    'sampled': sum(if(weight > 0, cases, 0))::bigint,
    'weight': round(sum(cases * weight), 9),
    'weight_squared': round(sum(cases * weight * greatest(weight, receipt.weight)), 9),
    'error_weight': round(sum(if(wrong or status = 'unsettled', cases * weight, 0)), 9),
    'error_weight_squared':
        round(sum(if(wrong or status = 'unsettled', cases * weight * greatest(weight, receipt.errors), 0)), 9),
    'settled_error_weight': round(sum(if(wrong and status != 'unsettled', cases * weight, 0)), 9),
    'settled_error_weight_squared':
        round(sum(if(wrong and status != 'unsettled', cases * weight * greatest(weight, receipt.errors), 0)), 9),
    'unadjudicated_weight': round(sum(if(status = 'unadjudicated', cases * weight, 0)), 9),
    'one_reviewer_weight': round(sum(if(status = 'one_reviewer', cases * weight, 0)), 9)
};

create macro without(whole, part) as {
    'sampled': whole.sampled - part.sampled,
    'weight': whole.weight - part.weight,
    'weight_squared': whole.weight_squared - part.weight_squared,
    'error_weight': whole.error_weight - part.error_weight,
    'error_weight_squared': whole.error_weight_squared - part.error_weight_squared,
    'settled_error_weight': whole.settled_error_weight - part.settled_error_weight,
    'settled_error_weight_squared': whole.settled_error_weight_squared - part.settled_error_weight_squared,
    'unadjudicated_weight': whole.unadjudicated_weight - part.unadjudicated_weight,
    'one_reviewer_weight': whole.one_reviewer_weight - part.one_reviewer_weight
};

-- A mean with its normal 95% interval, from the sums of values and of their squares. One value has no interval.
create macro mean_of(total, squares, cases) as [
    {'value': m.mean, 'low': m.mean - m.margin, 'high': m.mean + m.margin}
    for m in [{
        'mean': total / nullif(cases, 0),
        'margin': if(cases > 1, 1.959964 * sqrt(greatest(squares - total * total / cases, 0) / (cases - 1) / cases), null)
    }]
][1];

-- The difference of two independent estimates. Its interval is Newcombe's, from the two intervals.
create macro gap(this, that) as {
    'value': this.value - that.value,
    'low': this.value - that.value - sqrt((this.value - this.low) ^ 2 + (that.high - that.value) ^ 2),
    'high': this.value - that.value + sqrt((this.high - this.value) ^ 2 + (that.value - that.low) ^ 2)
};

-- Minutes from the start of a day in UTC. Only differences between these are used.
create macro minutes_into(day, moment) as (epoch_us(moment) - epoch_us(day::timestamp)) / 60e6;

-- The time up to which a day's pending referrals have waited: the run's hour, or the time when all had expired.
create macro waited_until(day) as least(minutes_into(day, getvariable('as_of_hour')::timestamptz), 1440 * (getvariable('expire_days') + 1));

-- A list of the days from one to another, both included.
create macro days_between(first_day, last_day) as generate_series(first_day, last_day, interval 1 day)::date[];
