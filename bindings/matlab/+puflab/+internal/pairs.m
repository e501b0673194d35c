function [list, own] = pairs(list, own)
%PAIRS Moves the name-value pairs whose names are fields of the struct OWN there.
%   The gateway takes the rest, as a cell array, wherever the library takes options.
for index = 2 * floor(numel(list) / 2) - 1:-2:1
    name = list{index};
    if (ischar(name) || isstring(name)) && isfield(own, lower(name))
        own.(lower(char(name))) = list{index + 1};
        list(index:index + 1) = [];
    end
end
end
