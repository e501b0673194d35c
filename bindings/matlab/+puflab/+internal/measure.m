function results = measure(name, owner, challenges, batch)
%MEASURE Gives a row of results for each challenge. Ctrl-C is seen after each BATCH of bits.
challenges = puflab.internal.bits(challenges, 'challenges');
count = size(challenges, 1);
step = ceil(batch / size(challenges, 2));
if count <= step
    results = puflab.internal.call(name, owner, challenges);
else
    parts = cell(ceil(count / step), 1);
    for part = 1:numel(parts)
        rows = (part - 1) * step + 1:min(part * step, count);
        parts{part} = puflab.internal.call(name, owner, challenges(rows, :));
    end
    results = vertcat(parts{:});
end
if numel(results) > count
    results = reshape(results, [], count).';
end
end
