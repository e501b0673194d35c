function content = report(handle, page)
%REPORT Frees a report and gives it as a struct, after writing it as a PAGE if one is named.
cleanup = onCleanup(@() puflab.internal.gateway('report_free', handle));
if nargin > 1 && ~isempty(page)
    puflab.internal.call('report_write_html', handle, '', page);
end
content = jsondecode(puflab.internal.decode(puflab.internal.call('report_text', handle, '')));
end
