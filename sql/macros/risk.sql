-- Wilson's 95% interval for a share seen in `size` independent cases. `side` is -1 for its lower end, 1 for its upper.
create macro wilson_bound(share, size, side, z := 1.959963984540054) as case
    when share = (1 + side) / 2 then share
    else (share * size + z * z / 2 + side * z * sqrt(share * (1 - share) * size + z * z / 4)) / (size + z * z)
end;

-- A group's risk, from its sums. Labels that were not drawn at random give only the bounds that they prove.
create macro risk_of(accepted, labelled, errors, sampled) as case
    when accepted = 0 then {'basis': null, 'risk': null, 'risk_low': null, 'risk_high': null}
    when sampled = accepted then {
        'basis': 'census',
        'risk': errors / accepted,
        'risk_low': wilson_bound(errors / accepted, accepted, -1),
        'risk_high': wilson_bound(errors / accepted, accepted, 1)
    }
    else {
        'basis': 'bounds',
        'risk': null,
        'risk_low': errors / accepted,
        'risk_high': (errors + accepted - labelled) / accepted
    }
end;
