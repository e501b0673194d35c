% Clones a XOR PUF, then enrolls a loop PUF and authenticates it and an impostor.
%
%   octave --path PREFIX/share/puflab/matlab tour.m

puf = puflab.Device('xor', 'k', 2, 'seed', 7);
[clone, report] = puflab.attack(puf.capture(20000, 'Seed', 1), 'Model', 'product:k=2');
fresh = rand(10000, 64) > 0.5;
agreement = mean(clone.evaluate(fresh) == puf.evaluate(fresh));
fprintf('%s: %.1f%% of fresh responses\n', report.targets(1).verdict, 100 * agreement);

file = tempname();
store = puflab.Store(file, 'Create', true);
door = puflab.Device('loop', 'seed', 1);
meter = puflab.Device('loop', 'seed', 2);
store.enroll('door', door);
store.enroll('meter', meter);
words = {'rejected', 'accepted'};
fprintf('door: %s\n', words{1 + store.authenticate('door', door)});
fprintf('impostor: %s\n', words{1 + store.authenticate('door', meter)});
clear store
delete(file);
