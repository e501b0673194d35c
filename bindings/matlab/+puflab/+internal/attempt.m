function [status, varargout] = attempt(name, varargin)
%ATTEMPT Calls puflab_NAME with text as UTF-8 and objects as handles, and gives its status.
for index = 1:numel(varargin)
    value = varargin{index};
    if ischar(value) || isstring(value)
        if isempty(char(value))
            varargin{index} = uint8([]);
        else
            varargin{index} = unicode2native(char(value), 'UTF-8');
        end
    elseif isobject(value)
        varargin{index} = value.Handle;
    end
end
varargout = cell(1, max(0, nargout - 1));
[status, varargout{:}] = puflab.internal.gateway(name, varargin{:});
end
