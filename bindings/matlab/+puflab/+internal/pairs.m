function [text, own] = pairs(list, own)
%PAIRS Turns name-value pairs into key=value text. TimeLimit and time_limit are the same name.
%   Names that are fields of the struct OWN go there instead.
if nargin < 2
    own = struct();
end
if mod(numel(list), 2) ~= 0 || ~all(cellfun(@(name) ischar(name) || isstring(name), list(1:2:end)))
    error('puflab:usage', 'options come as name-value pairs');
end
items = {};
for index = 1:2:numel(list)
    key = lower(regexprep(char(list{index}), '([a-z])([A-Z])', '$1_$2'));
    value = list{index + 1};
    if isfield(own, key)
        own.(key) = value;
        continue
    elseif islogical(value) && isscalar(value)
        value = mat2str(value);
    elseif isinteger(value) && isscalar(value)
        value = int2str(value);
    elseif isnumeric(value) && isscalar(value)
        value = sprintf('%.17g', value);
    elseif ~ischar(value) && ~isstring(value)
        error('puflab:usage', 'option %s must be one number, true, false or text', key);
    end
    items{end + 1} = [key '="' strrep(char(value), '"', '""') '"']; %#ok<AGROW>
end
text = strjoin(items, ',');
end
