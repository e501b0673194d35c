function [report, result] = finish(job, page)
%FINISH Waits in short spells, so that Ctrl-C is seen. Freeing the job then cancels it.
cleanup = onCleanup(@() puflab.internal.gateway('job_free', job));
if nargin < 2
    page = '';
end
% Found out now, so that a slip in the page's name does not lose hours of work.
[folder, ~, ending] = fileparts(char(page));
if ~isempty(page) && ~(strcmp(ending, '.html') && (isempty(folder) || isfolder(folder)))
    error('puflab:usage', 'the page %s must end in .html, in a folder that exists', page);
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
