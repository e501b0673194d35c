function raise(status)
%RAISE Throws the library's last error, as puflab:KIND.
kinds = {'usage', 'input', 'io', 'device', 'plugin', 'store', 'refused', 'cancelled', ...
    'nullPointer', 'badHandle', 'shortBuffer', 'notFinished', 'internal'};
[~, bytes] = puflab.internal.gateway('context_error');
error(['puflab:' kinds{min(-status, numel(kinds))}], '%s', puflab.internal.decode(bytes));
end
