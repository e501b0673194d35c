//! A record as bytes: a magic word, a version, little-endian fields, and a CRC-32.
//! A record keeps its length for life, so callers can update it in place.

use super::Record;
use super::channel::Tolerance;
use super::ledger::{Ledger, Policy, Slot};
use super::targets::Test;
use super::verifier::Verifier;
use crate::device::chip::LockSettings;
use crate::enroll::ChipModel;
use crate::{Result, bail, ensure, error};
use bytes::{Buf, BufMut, TryGetError};

const MAGIC: &[u8] = b"PUFREC";
const VERSION: u16 = 1;

/// Visits every fixed-size field in its stored order, to write it or to read it.
trait Fields {
    fn bytes(&mut self, field: &mut [u8]) -> Result<(), TryGetError>;

    fn integer(&mut self, field: &mut u64) -> Result<(), TryGetError> {
        let mut bytes = field.to_le_bytes();
        self.bytes(&mut bytes).map(|()| *field = u64::from_le_bytes(bytes))
    }

    fn real(&mut self, field: &mut f64) -> Result<(), TryGetError> {
        let mut bits = field.to_bits();
        self.integer(&mut bits).map(|()| *field = f64::from_bits(bits))
    }

    fn flag(&mut self, field: &mut bool) -> Result<(), TryGetError> {
        let mut byte = [u8::from(*field)];
        self.bytes(&mut byte).map(|()| *field = byte != [0])
    }

    fn record(
        &mut self,
        Record { verifier, policy, ledger }: &mut Record,
    ) -> Result<(), TryGetError> {
        let Verifier { model, lock: _, tolerance, test, threshold } = verifier;
        let ChipModel { weights, offset, noise, noise_margin, error } = model;
        let Tolerance { gain_drift, noise_drift, floor } = tolerance;
        let reals = [offset, noise, noise_margin, error, gain_drift, noise_drift, floor, threshold];
        weights.iter_mut().chain(reals).try_for_each(|field| self.real(field))?;
        let mut hamming = *test == Test::Hamming;
        self.flag(&mut hamming)?;
        *test = if hamming { Test::Hamming } else { Test::NeymanPearson };

        let Policy { budget_bits, expiry, failure_burst, failure_interval } = policy;
        let limits = [budget_bits, expiry, failure_burst, failure_interval];
        let Ledger {
            spent_bits,
            attempts,
            failures,
            strikes,
            throttled_until,
            last_logged_refusal,
            ..
        } = ledger;
        let counts =
            [spent_bits, attempts, failures, strikes, throttled_until, last_logged_refusal];
        limits.into_iter().chain(counts).try_for_each(|field| self.integer(field))?;
        self.flag(&mut ledger.revoked)?;
        self.flag(&mut ledger.lock_issued)?;
        for Slot { attempt, nonces, opened, pending } in &mut ledger.slots {
            self.integer(attempt)?;
            self.bytes(&mut nonces.chip)?;
            self.bytes(&mut nonces.verifier)?;
            self.integer(opened)?;
            self.flag(pending)?;
        }
        Ok(())
    }
}

impl Fields for Vec<u8> {
    fn bytes(&mut self, field: &mut [u8]) -> Result<(), TryGetError> {
        self.extend_from_slice(field);
        Ok(())
    }
}

impl Fields for &[u8] {
    fn bytes(&mut self, field: &mut [u8]) -> Result<(), TryGetError> {
        self.try_copy_to_slice(field)
    }
}

impl Record {
    pub fn encode(&self) -> Vec<u8> {
        let (mut bytes, lock) = (Vec::with_capacity(1200), self.verifier.lock.encode());
        bytes.put_slice(MAGIC);
        bytes.put_u16_le(VERSION);
        bytes.put_u16_le(lock.len() as u16);
        bytes.put_slice(&lock);
        bytes.record(&mut self.clone()).expect("writing never fails");
        bytes.put_u32_le(crc32fast::hash(&bytes));
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let Some((&version, _)) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk)
        else {
            bail!(Input, "this is not an enrollment record");
        };
        let version = u16::from_le_bytes(version);
        ensure!(
            version == VERSION,
            Input,
            "the record has version {version}; upgrade puflab to read it"
        );
        Self::read(bytes)
            .ok_or_else(|| error!(Input, "the enrollment record is damaged or cut short"))
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        let (body, &checksum) = bytes.split_last_chunk()?;
        (crc32fast::hash(body) == u32::from_le_bytes(checksum)).then_some(())?;
        let mut rest = body.get(MAGIC.len() + 2..)?;
        let length = rest.try_get_u16_le().ok()?;
        let lock = LockSettings::decode(rest.split_off(..length.into())?).ok()?;
        let model = ChipModel { weights: vec![0.0; lock.elements], ..ChipModel::default() };
        let (tolerance, test) = (Tolerance::default(), Test::NeymanPearson);
        let verifier = Verifier { model, lock, tolerance, test, threshold: 0.0 };
        let mut record = Self { verifier, policy: Policy::default(), ledger: Ledger::default() };
        rest.record(&mut record).ok()?;
        let Verifier { model, tolerance, threshold, .. } = &record.verifier;
        let finite = (model.snr() + model.offset + model.error + threshold).is_finite();
        (rest.is_empty() && finite && (0.0..=0.5).contains(&tolerance.floor)).then_some(record)
    }
}
