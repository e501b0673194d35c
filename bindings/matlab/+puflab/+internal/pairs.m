function [list, own] = pairs(list, own)
%PAIRS Moves the name-value pairs whose names are fields of the struct OWN there.
%   The gateway takes the rest, as a cell array, wherever the library takes options.
moved = [];
for index = 1:2:numel(list) - 1
    name = list{index};
    if (ischar(name) || isstring(name)) && isfield(own, lower(name))
        own.(lower(char(name))) = list{index + 1};
        moved = [moved, index, index + 1]; %#ok<AGROW>
    end
end
list(moved) = [];
end
