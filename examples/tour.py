"""Clones a XOR PUF, then enrolls a loop PUF and authenticates it and an impostor."""

import tempfile
from pathlib import Path

import puflab

puf = puflab.Device("xor", k=2, seed=7)
clone = puflab.attack(puf.capture(20_000, seed=1), model="product:k=2")
fresh = puflab.random_challenges(10_000, seed=2)
agreement = (clone.evaluate(fresh) == puf.evaluate(fresh)).mean()
print(f"{clone.report['targets'][0]['verdict']}: {agreement:.1%} of fresh responses")

with (
    tempfile.TemporaryDirectory() as folder,
    puflab.Store(Path(folder, "db"), create=True) as store,
):
    door, meter = puflab.Device("loop", seed=1), puflab.Device("loop", seed=2)
    store.enroll("door", door)
    store.enroll("meter", meter)
    print("door:", "accepted" if store.authenticate("door", door) else "rejected")
    print("impostor:", "accepted" if store.authenticate("door", meter) else "rejected")
