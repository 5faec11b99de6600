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
-- Each copy of an expression costs planning time, so here and below a list of one struct names what is used often.
create macro lower_bound(hits, hit_squares, misses, miss_squares, step, z) as [
    case when g.hits < 1e-6 then 0 else 1 - g.misses / (g.misses + g.hits * f_quantile(g.p, g.q, g.z)) end
    for g in [{
        'hits': hits,
        'misses': misses + step,
        'p': least(hit_squares / hits ^ 2, 1) / 9,
        'q': least((miss_squares + step ^ 2) / (misses + step) ^ 2, 1) / 9,
        'z': z::double
    }]
][1];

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
    'settled_error_weight_squared': round(coalesce(sum(part.settled_error_weight_squared * scale * scale), 0), 9),
    'unadjudicated_weight': round(coalesce(sum(part.unadjudicated_weight * scale), 0), 9),
    'one_reviewer_weight': round(coalesce(sum(part.one_reviewer_weight * scale), 0), 9)
};

-- The weighted share of errors, allowing for reviewers' mistakes. `desk` is the row of `review_reliability`.
--   value: an error that rests on reviewers alone counts as often as this desk's have been upheld.
--   low: unsettled cases are right. The desk's false errors are subtracted from those that await adjudication, with a
--     margin of two fifths, since their rate is itself an estimate.
--   high: all of those are errors, and so are the ones that a lone reviewer may have missed.
create macro error_share(sums, desk, z := 1.959964) as [
    case when e.sampled > 0 then {
        'value': least(greatest(e.value, e.low), e.high), 'low': e.low, 'high': e.high
    } end
    for e in [{
        'sampled': s.sampled,
        'value': (s.errors - s.unadjudicated * (1 - s.error_upheld) + (s.doubts - s.errors) * s.dispute_upheld) / s.weight,
        'low': lower_bound(
            s.sure, s.error_squares, s.weight - s.sure, greatest(s.squares - s.error_squares, 0), s.squares / s.weight, z
        ),
        'high': least(1, (1 - lower_bound(
            s.weight - s.doubts, greatest(s.squares - s.doubt_squares, 0), s.doubts, s.doubt_squares, s.squares / s.weight, z
        )) / (1 - s.missed / greatest(s.weight - s.doubts, 1e-6)))
    } for s in [{
        'sampled': sums.sampled,
        'weight': sums.weight,
        'squares': sums.weight_squared,
        'doubts': sums.error_weight,
        'doubt_squares': sums.error_weight_squared,
        'errors': sums.settled_error_weight,
        'error_squares': sums.settled_error_weight_squared,
        'unadjudicated': sums.unadjudicated_weight,
        'sure': sums.settled_error_weight - sums.unadjudicated_weight
            * least(1.4 * desk.false_error_rate * sums.weight / greatest(sums.settled_error_weight, 1e-6), 1),
        'missed': desk.miss_rate * sums.one_reviewer_weight,
        'error_upheld': desk.error_upheld_rate,
        'dispute_upheld': desk.dispute_upheld_rate
    }]]
][1];

-- The `basis` and estimate of a group of accepted cases. Labels that were not drawn at random give only the bounds
-- that they prove, and `certain_errors` are a floor under any estimate.
-- Name the result before you unnest it, or the whole expression is planned once for each field.
create macro risk_of(counts, desk) as [
    case
        when counts.accepted = 0 then {'basis': null, 'risk': null, 'risk_low': null, 'risk_high': null}
        when share is null then {
            'basis': 'bounds',
            'risk': null,
            'risk_low': counts.errors / counts.accepted,
            'risk_high': (counts.errors + counts.accepted - counts.labelled) / counts.accepted
        }
        else {
            'basis': case when counts.on_whole_days = counts.accepted then 'census' else 'sample' end,
            'risk': greatest(share.value, counts.certain_errors / counts.accepted),
            'risk_low': greatest(share.low, counts.certain_errors / counts.accepted),
            'risk_high': greatest(share.high, counts.certain_errors / counts.accepted)
        }
    end
    for share in [error_share(counts.sums, desk)]
][1];
