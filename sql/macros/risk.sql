-- Shares and their 95% intervals. These are stored in the warehouse, so they use only SQL that DuckDB 1.1 knows.

-- The quantile of the F distribution that lies `z` standard deviations below its centre, by Paulson's approximation.
-- `p` and `q` are 2 / (9 * degrees of freedom), of the numerator and of the denominator.
create macro f_quantile(p, q, z) as case
    when (1 - p) ^ 2 <= z * z * p then 0
    else (
        ((1 - p) ^ 2 - z * z * p) / ((1 - p) * (1 - q) + z * sqrt((1 - p) ^ 2 * q + (1 - q) ^ 2 * p - z * z * p * q))
    ) ^ 3
end;

-- The lower confidence bound of hits / (hits + misses). Each is a sum of weights, given with its sum of squares, and is
-- taken as gamma distributed (Fay and Feuer), so their ratio follows an F distribution. One more miss of weight `step`
-- is added. With all weights 1, this is the Clopper-Pearson bound.
create macro lower_bound(hits, hit_squares, misses, miss_squares, step, z) as case
    when hits < 1e-6 then 0
    else 1 - (misses + step) / (misses + step + hits * f_quantile(
        least(hit_squares / hits ^ 2, 1) / 9, least((miss_squares + step ^ 2) / (misses + step) ^ 2, 1) / 9, z
    ))
end;

-- The share of hits among independent cases: `value`, `low` and `high`. NULL if there is no case.
create macro share_of(hits, cases) as [
    case when n.hits + n.misses > 0 then {
        'value': n.hits / (n.hits + n.misses),
        'low': lower_bound(n.hits, n.hits, n.misses, n.misses, 1, 1.959964),
        'high': 1 - lower_bound(n.misses, n.misses, n.hits, n.hits, 1, 1.959964)
    } end
    for n in [{'hits': hits::double, 'misses': greatest(cases - hits, 0)::double}]
][1];

-- Add up rows that have the columns of `evidence` (see sums.sql), with each row's weights times `scale`.
create macro merged(part, scale := 1) as {
    'sampled': coalesce(sum(part.sampled), 0)::bigint,
    'weight': round(coalesce(sum(part.weight * scale), 0), 9),
    'weight_squared': round(coalesce(sum(part.weight_squared * scale * scale), 0), 9),
    'error_weight': round(coalesce(sum(part.error_weight * scale), 0), 9),
    'error_weight_squared': round(coalesce(sum(part.error_weight_squared * scale * scale), 0), 9),
    'settled_error_weight': round(coalesce(sum(part.settled_error_weight * scale), 0), 9),
    'settled_error_weight_squared': round(coalesce(sum(part.settled_error_weight_squared * scale * scale), 0), 9)
};

-- The weighted share of errors. A disputed case is an error in `value` and `high`, and right in `low`.
create macro error_share(sums, z := 1.959964) as [
    case when e.sampled > 0 then {
        'value': least(greatest(e.error_weight / e.weight, 0), 1),
        'low': lower_bound(
            e.settled_error_weight, e.settled_error_weight_squared,
            e.weight - e.settled_error_weight, greatest(e.weight_squared - e.settled_error_weight_squared, 0),
            e.weight_squared / e.weight, z
        ),
        'high': 1 - lower_bound(
            e.weight - e.error_weight, greatest(e.weight_squared - e.error_weight_squared, 0),
            e.error_weight, e.error_weight_squared,
            e.weight_squared / e.weight, z
        )
    } end
    for e in [sums]
][1];

-- A group's risk. Labels that were not drawn at random give only the bounds that they prove.
-- Name the result before you unnest it, or the whole expression is planned once for each field.
create macro risk_of(accepted, labelled, errors, on_whole_days, sums) as [
    case
        when accepted = 0 then {'basis': null, 'risk': null, 'risk_low': null, 'risk_high': null}
        when share is null then {
            'basis': 'bounds',
            'risk': null,
            'risk_low': errors / accepted,
            'risk_high': (errors + accepted - labelled) / accepted
        }
        else {
            'basis': case when on_whole_days = accepted then 'census' else 'sample' end,
            'risk': share.value,
            'risk_low': share.low,
            'risk_high': share.high
        }
    end
    for share in [error_share(sums)]
][1];
