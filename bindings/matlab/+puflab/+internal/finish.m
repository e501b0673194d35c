function [report, result] = finish(job, page)
%FINISH Waits in short spells, so that Ctrl-C is seen. Freeing the job then cancels it.
cleanup = onCleanup(@() puflab.internal.gateway('job_free', job));
if nargin < 2
    page = '';
end
notFinished = -12;
status = notFinished;
while status == notFinished
    [status, result, handle] = puflab.internal.gateway('job_wait', job, 100);
end
if status ~= 0
    puflab.internal.raise(status);
end
report = puflab.internal.report(handle, page);
end
