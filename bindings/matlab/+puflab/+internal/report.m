function content = report(handle)
%REPORT Frees a report and gives it as a struct.
content = jsondecode(puflab.internal.call('take_report', handle));
end
