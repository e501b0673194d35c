function result = bits(values, name)
%BITS Turns logical, 0/1 or +1/-1 values into logical ones. Of signs, +1 is bit 0.
if islogical(values)
    result = full(values);
    return
elseif ~isnumeric(values) || ~isreal(values)
    error('puflab:input', '%s must be logical, 0/1 or +1/-1', name);
end
values = full(values);
result = values == 1;
others = numel(values) - nnz(result);
if others == 0 && ~isempty(values)
    error('puflab:input', ['%s are all 1, which is bit 1 among 0/1 but bit 0 among +1/-1; ' ...
        'pass them as logical'], name);
elseif nnz(values) ~= nnz(result)
    result = values == -1;
    if nnz(result) ~= others
        stray = find(abs(values) ~= 1 & values ~= 0, 1);
        if isempty(stray)
            error('puflab:input', '%s mix 0 and -1', name);
        end
        [row, column] = ind2sub(size(values), stray);
        error('puflab:input', '%s(%d, %d) is %g, which is no bit', name, row, column, values(stray));
    end
end
end
