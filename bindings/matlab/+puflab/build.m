function build()
%BUILD Compiles the MEX gateway against the installed library that this package came with.
package = fileparts(mfilename('fullpath'));
back = cd(fullfile(package, '+internal'));
cleanup = onCleanup(@() cd(back));
prefix = fileparts(fileparts(fileparts(fileparts(package))));
lib = fullfile(prefix, 'lib');
flags = {['-I' fullfile(prefix, 'include')], ['-L' lib], '-lpuflab'};
if exist('OCTAVE_VERSION', 'builtin')
    flags = [flags, {'-O3', ['-Wl,-rpath,' lib]}];
elseif isunix
    flags = [flags, {'COPTIMFLAGS=-O3', ['LDFLAGS=$LDFLAGS -Wl,-rpath,' lib]}];
end
mex('gateway.c', '-output', 'call', flags{:});
end
