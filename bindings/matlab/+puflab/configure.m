function configure(varargin)
%CONFIGURE Sets how what is opened from now on does its work.
%   puflab.configure('Threads', 4, 'Plugins', FOLDER). An option left out returns to its default.
puflab.internal.call('configure', varargin);
end
