//! What an eavesdropper collects, and how a clone made from it fares against the real verifier.

use super::Verifier;
use crate::crp::{CrpSet, Responses};
use crate::device::chip::{Direction, Nonces, Responder, Silicon, wire};
use crate::random::{SeededRng, seeded};
use crate::sim::loop_puf::LoopPuf;
use crate::{ChallengeSlice, Challenges, Result, ensure, error};
use puflab_base::quantize::regroup;
use rand::RngExt;

/// A simulated chip whose nonces are seeded, so that an experiment can be repeated.
struct Seeded<'a>(&'a mut LoopPuf, SeededRng);

impl Silicon for Seeded<'_> {
    fn elements(&self) -> usize {
        self.0.weights().len()
    }

    fn count(&mut self, challenges: ChallengeSlice, counts: &mut [i16]) {
        self.0.count(challenges, counts);
    }

    fn nonce(&mut self) -> [u8; 12] {
        self.1.random()
    }
}

impl Verifier {
    fn folded_challenges(&self, nonces: &Nonces, direction: Direction) -> Result<Challenges> {
        let (elements, parts) = (self.lock.elements, self.challenges(nonces, direction));
        regroup(ChallengeSlice::new(elements, &parts)?, elements * self.lock.fold)
    }

    /// Runs the protocol with `silicon`, and returns the first `crps` bits that cross the wire in
    /// either direction, with their challenges.
    pub fn overhear(&self, silicon: &mut LoopPuf, crps: usize, seed: u64) -> Result<CrpSet> {
        let (lock, mut responder) = (&self.lock, Responder::default());
        let mut chip = Seeded(silicon, seeded("overheard nonces", seed, 0));
        responder.lock(&lock.encode(), chip.elements())?;
        let (mut challenges, mut heard) = (Challenges::new(lock.elements * lock.fold)?, Vec::new());
        challenges.reserve(crps);
        let broken = || error!(Internal, "the two halves of the protocol disagree");
        while heard.len() < crps {
            let hello = responder.exchange(&mut chip, &[wire::START]);
            let nonce = wire::read_hello(lock, &hello).ok_or_else(broken)?;
            let request = self.request(&Nonces { chip: nonce, verifier: chip.1.random() });
            let (nonces, proof) = wire::read_proof(lock, nonce, &request).ok_or_else(broken)?;
            let answer = self.read_answer(&nonces, &responder.exchange(&mut chip, &request));
            let sent = [(Direction::Proof, proof), (Direction::Answer, answer.unwrap_or_default())];
            for (direction, bits) in sent {
                let count = bits.len().min(crps - heard.len());
                let folded = self.folded_challenges(&nonces, direction)?;
                challenges.extend(folded.as_slice().range(0..count));
                heard.extend_from_slice(&bits[..count]);
            }
        }
        CrpSet::new(challenges, Responses::Bits(heard), 1, 1)
    }

    /// How many of `tries` authentications pass when `impostor` writes the bits for the folded
    /// challenges. The impostor is granted the gate key, and as many tries as it likes.
    pub fn impersonations(
        &self,
        tries: usize,
        seed: u64,
        mut impostor: impl FnMut(ChallengeSlice, &mut [u8]) -> Result<()>,
    ) -> Result<usize> {
        let mut rng = seeded("impostor nonces", seed, 0);
        let (mut bits, mut passes) = (vec![0; self.lock.answer_bits], 0);
        for _ in 0..tries {
            let nonces = Nonces { chip: rng.random(), verifier: rng.random() };
            impostor(self.folded_challenges(&nonces, Direction::Answer)?.as_slice(), &mut bits)?;
            ensure!(bits.iter().all(|&bit| bit <= 1), Input, "the impostor's bits are not 0 or 1");
            passes += usize::from(self.score(&nonces, &bits).passes);
        }
        Ok(passes)
    }
}
