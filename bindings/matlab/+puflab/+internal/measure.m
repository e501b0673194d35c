function results = measure(name, owner, challenges, batch)
%MEASURE Gives a row of results for each challenge. Ctrl-C is seen after each BATCH of bits.
if ~islogical(challenges) || issparse(challenges)
    challenges = puflab.internal.bits(challenges, 'challenges');
end
[count, bits] = size(challenges);
if count * bits <= batch
    results = puflab.internal.call(name, owner, challenges);
else
    step = ceil(batch / bits);
    parts = cell(ceil(count / step), 1);
    for part = 1:numel(parts)
        first = (part - 1) * step;
        rows = int64([first, min(step, count - first)]);
        parts{part} = puflab.internal.call(name, owner, challenges, rows);
    end
    results = vertcat(parts{:});
end
if numel(results) > count
    results = reshape(results, [], count).';
end
end
