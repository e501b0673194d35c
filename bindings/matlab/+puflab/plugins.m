function report = plugins()
%PLUGINS Lists the device kinds and plugins with their options, and any that failed to load.
report = puflab.internal.report(puflab.internal.call('context_plugins'));
end
