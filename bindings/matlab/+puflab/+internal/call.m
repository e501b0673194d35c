function varargout = call(name, varargin)
%CALL Calls puflab_NAME, and raises its failure.
varargout = cell(1, nargout);
[status, varargout{:}] = puflab.internal.attempt(name, varargin{:});
if status ~= 0
    puflab.internal.raise(status);
end
end
