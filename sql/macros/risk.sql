-- Shares and their 95% intervals. These are stored in the warehouse, so they keep to what every DuckDB client knows.

-- The lower end of Clopper and Pearson's exact interval, by Paulson's approximation to the beta distribution. Unlike
-- the binomial sum, that takes the fractional counts of a weighted sample.
create macro paulson_root(p, q, z := 1.959964) as
    ((1 - p) * (1 - q) - z * sqrt((1 - p) ^ 2 * q + (1 - q) ^ 2 * p - z * z * p * q)) / ((1 - q) ^ 2 - z * z * q);

create macro lower_end(hits, misses) as case
    when hits < 0.65 then 0
    else 1 / (1 + (misses + 1) / (hits * paulson_root(1 / (9 * hits), 1 / (9 * misses + 9)) ^ 3))
end;

-- The share of hits among independent cases: `value`, `low` and `high`. NULL if there is no case.
create macro share_of(hits, cases) as [
    case when n.hits + n.misses > 0 then {
        'value': n.hits / (n.hits + n.misses), 'low': lower_end(n.hits, n.misses), 'high': 1 - lower_end(n.misses, n.hits)
    } end
    for n in [{'hits': hits::double, 'misses': greatest(cases - hits, 0)::double}]
][1];

-- The lower end for a weighted sample, from the sums of weights and of their squares, over all cases and over the hits.
-- It is worth as many independent cases as the smaller of Kish's size and the size that its variance implies.
create macro weighted_lower_end(weight, squares, hit_weight, hit_squares) as [
    lower_end(n.share * n.size, greatest(1 - n.share, 0) * n.size)
    for n in [{
        'share': hit_weight / weight,
        'size': weight ^ 2 / case
            when hit_weight / weight not between 1e-9 and 1 - 1e-9 then squares
            else greatest(
                squares, hit_squares * (weight / hit_weight - 1) + (squares - hit_squares) / (weight / hit_weight - 1)
            )
        end
    }]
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
create macro error_share(sums) as [
    case when e.sampled > 0 then {
        'value': least(greatest(e.error_weight / e.weight, 0), 1),
        'low': weighted_lower_end(e.weight, e.weight_squared, e.settled_error_weight, e.settled_error_weight_squared),
        'high': 1 - weighted_lower_end(
            e.weight, e.weight_squared, e.weight - e.error_weight, e.weight_squared - e.error_weight_squared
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
