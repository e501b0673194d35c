function varargout = call(varargin) %#ok<STOUT>
%CALL Stands in for the MEX file of this name, which is made from gateway.c.
error('puflab:usage', 'the gateway is not built; run puflab.build once');
end
