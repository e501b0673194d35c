function [clone, report] = attack(crps, varargin)
%ATTACK Learns a clone from CRPs.
%   [CLONE, REPORT] = puflab.attack(CRPS, ...) takes a puflab.Crps, or a cell array of them.
%   REPORT.targets(1) has the accuracy and the verdict. Ctrl-C cancels it.
%
%   Options: Model (such as 'product:k=4'), Seed, TimeLimit (seconds), Attempts, TestCrps, Ceiling,
%   and Page (an HTML file to write).
%
%   See also puflab.Model, puflab.assess.
[options, own] = puflab.internal.pairs(varargin, struct('model', '', 'page', ''));
job = puflab.internal.call('attack_start', puflab.internal.handles(crps), own.model, options);
[report, made] = puflab.internal.finish(job, own.page);
clone = puflab.Model(made);
end
