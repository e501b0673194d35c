//! CRP sets, which never change once made.

use super::boundary::{Buffer, call, challenge_bytes, output, put, slice};
use super::handles::{self, Object};
use crate::crp::{CrpSet, Responses};
use crate::{Challenges, Result};

impl Object for CrpSet {
    const KIND: &str = "CRP set";
}

/// The arguments that both ways of making a set share.
///
/// # Safety
/// The header's pointer rules.
unsafe fn create<T: Copy>(
    (challenges, count, bits): (*const u8, u64, u64),
    (responses, columns, repeats): (*const T, u64, u64),
    wrap: fn(Vec<T>) -> Responses,
    crps: *mut u64,
) -> Result<()> {
    let values = count.saturating_mul(columns).saturating_mul(repeats);
    // SAFETY: the caller vouches for the pointers.
    unsafe {
        let crps = output(crps, "crps")?;
        let challenges =
            Challenges::from_bytes(bits as usize, challenge_bytes(challenges, count, bits)?)?;
        let responses = wrap(slice(responses, values, "responses")?.to_vec());
        *crps = handles::insert(CrpSet::new(
            challenges,
            responses,
            columns as usize,
            repeats as usize,
        )?);
    }
    Ok(())
}

/// Copies CRPs into a set. `responses` holds `count` x `columns` x `repeats` bytes, each 0 or 1.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_crps_create(
    context: u64,
    challenges: *const u8,
    count: u64,
    challenge_bits: u64,
    responses: *const u8,
    columns: u64,
    repeats: u64,
    crps: *mut u64,
) -> i32 {
    let (challenges, responses) =
        ((challenges, count, challenge_bits), (responses, columns, repeats));
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe { create(challenges, responses, Responses::Bits, crps) })
}

/// As `puflab_crps_create`, for raw measurements.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_crps_create_raw(
    context: u64,
    challenges: *const u8,
    count: u64,
    challenge_bits: u64,
    values: *const f64,
    columns: u64,
    repeats: u64,
    crps: *mut u64,
) -> i32 {
    let (challenges, values) = ((challenges, count, challenge_bits), (values, columns, repeats));
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe { create(challenges, values, Responses::Real, crps) })
}

/// Gives a set's dimensions, and whether it holds raw measurements. Any output may be null.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_crps_shape(
    context: u64,
    crps: u64,
    count: *mut u64,
    challenge_bits: *mut u64,
    columns: *mut u64,
    repeats: *mut u64,
    real_valued: *mut i32,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        let crps = handles::get::<CrpSet>(crps)?;
        let shape = crps.shape();
        put(count, crps.len() as u64);
        put(challenge_bits, shape.challenge_bits as u64);
        put(columns, shape.columns as u64);
        put(repeats, shape.repeats as u64);
        put(real_valued, shape.real_valued.into());
        Ok(())
    })
}

/// Copies out the challenges, one byte for each bit.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_crps_challenges(
    context: u64,
    crps: u64,
    challenges: *mut u8,
    capacity: u64,
    needed: *mut u64,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        let crps = handles::get::<CrpSet>(crps)?;
        let length = (crps.len() * crps.shape().challenge_bits) as u64;
        crps.challenges().unpack(
            0,
            1,
            Buffer(challenges, capacity, needed).take(length, "challenges")?,
        );
        Ok(())
    })
}

/// Copies out the challenges, packed.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_crps_challenges_packed(
    context: u64,
    crps: u64,
    words: *mut u64,
    capacity: u64,
    needed: *mut u64,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        Buffer(words, capacity, needed)
            .fill(handles::get::<CrpSet>(crps)?.challenges().words(), "words")
    })
}

/// Copies out the response bits, in the order challenge, column, repeat.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_crps_responses(
    context: u64,
    crps: u64,
    responses: *mut u8,
    capacity: u64,
    needed: *mut u64,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        Buffer(responses, capacity, needed).fill(handles::get::<CrpSet>(crps)?.bits()?, "responses")
    })
}

/// Copies out the responses as numbers, whether they are raw measurements or bits.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_crps_values(
    context: u64,
    crps: u64,
    values: *mut f64,
    capacity: u64,
    needed: *mut u64,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        let crps = handles::get::<CrpSet>(crps)?;
        let out = Buffer(values, capacity, needed).take(crps.responses().len() as u64, "values")?;
        match crps.responses() {
            Responses::Real(values) => out.copy_from_slice(values),
            Responses::Bits(bits) => out.iter_mut().zip(bits).for_each(|(v, &bit)| *v = bit.into()),
        }
        Ok(())
    })
}

/// Frees a CRP set. A job that is using it keeps it until the job ends.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn puflab_crps_free(context: u64, crps: u64) -> i32 {
    call(context, |_| handles::free::<CrpSet>(crps))
}
