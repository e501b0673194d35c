//! Models: clones as ONNX, run by ONNX Runtime.

use super::boundary::{self, Buffer, call, challenge_bytes, output, put, slice};
use super::handles::{self, Entry, Object};
use super::job;
use super::report::Report;
use crate::crp::CrpSet;
use crate::model::Model;
use crate::threads::lock;
use crate::{ChallengeSlice, Challenges, Result};
use std::ffi::c_char;
use std::sync::Mutex;

type SharedModel = Mutex<Model>;

impl Object for SharedModel {
    const KIND: &str = "model";
}

/// Loads an ONNX file.
///
/// Threads: any. Calls on one model take turns, and a job holds its model until it ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_model_read(
    context: u64,
    path: *const c_char,
    model: *mut u64,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |lab| unsafe {
        let model = output(model, "model")?;
        *model = handles::insert(Mutex::new(Model::read(boundary::path(path)?, lab)?));
        Ok(())
    })
}

/// Saves a model as an ONNX file. A failure leaves any older file as it was.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_model_write(context: u64, model: u64, path: *const c_char) -> i32 {
    call(context, |_| {
        // SAFETY: the header's pointer rules.
        lock(&*handles::get::<SharedModel>(model)?).write(unsafe { boundary::path(path) }?)
    })
}

/// Gives a model's challenge length and its number of targets. Either may be null.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_model_shape(
    context: u64,
    model: u64,
    challenge_bits: *mut u64,
    targets: *mut u64,
) -> i32 {
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        let model = handles::get::<SharedModel>(model)?;
        let mut model = lock(&model);
        put(challenge_bits, model.challenge_bits()? as u64);
        put(targets, model.targets()? as u64);
        Ok(())
    })
}

/// Writes `count` x targets probabilities of response 1. Above 0.5, the predicted bit is 1.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_model_evaluate(
    context: u64,
    model: u64,
    challenges: *const u8,
    count: u64,
    challenge_bits: u64,
    probabilities: *mut f32,
    capacity: u64,
    needed: *mut u64,
) -> i32 {
    let buffer = Buffer(probabilities, capacity, needed);
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        evaluate(model, count, challenge_bits, buffer, |model, out| {
            let bytes = challenge_bytes(challenges, count, challenge_bits)?;
            let packed = Challenges::from_bytes(challenge_bits as usize, bytes)?;
            model.probabilities(packed.as_slice(), out)
        })
    })
}

/// As `puflab_model_evaluate`, for packed challenges.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_model_evaluate_packed(
    context: u64,
    model: u64,
    words: *const u64,
    count: u64,
    challenge_bits: u64,
    probabilities: *mut f32,
    capacity: u64,
    needed: *mut u64,
) -> i32 {
    let buffer = Buffer(probabilities, capacity, needed);
    // SAFETY: the header's pointer rules.
    call(context, |_| unsafe {
        evaluate(model, count, challenge_bits, buffer, |model, out| {
            let words = slice(words, count.saturating_mul(challenge_bits.div_ceil(64)), "words")?;
            model.probabilities(ChallengeSlice::new(challenge_bits as usize, words)?, out)
        })
    })
}

/// Checks the sizes, and gives `work` the model and the room for its results.
///
/// # Safety
/// As [`Buffer::take`].
unsafe fn evaluate(
    model: u64,
    count: u64,
    challenge_bits: u64,
    buffer: Buffer<f32>,
    work: impl FnOnce(&mut Model, &mut [f32]) -> Result<()>,
) -> Result<()> {
    let model = handles::get::<SharedModel>(model)?;
    let mut model = lock(&model);
    model.check_length(challenge_bits as usize)?;
    let length = count.saturating_mul(model.targets()? as u64);
    // SAFETY: the caller vouches for the buffer.
    work(&mut model, unsafe { buffer.take(length, "probabilities") }?)
}

/// Starts a job that scores a model on a CRP set. Its result is a CRP set of the predicted bits.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn puflab_predict_start(
    context: u64,
    model: u64,
    crps: u64,
    job: *mut u64,
) -> i32 {
    call(context, |_| {
        // SAFETY: the header's pointer rules.
        let job = unsafe { output(job, "job") }?;
        let (model, crps) = (handles::get::<SharedModel>(model)?, handles::get::<CrpSet>(crps)?);
        *job = job::start(move |progress| {
            let (predictions, report) = lock(&model).predict(&crps, progress)?;
            Ok((Report::new(&report)?, Some(Entry::new(predictions))))
        })?;
        Ok(())
    })
}

/// Frees a model. A job that is using it keeps it until the job ends.
///
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn puflab_model_free(context: u64, model: u64) -> i32 {
    call(context, |_| handles::free::<SharedModel>(model))
}
