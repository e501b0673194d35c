//! Attacks: what a plugin implements, and the glue to the attack table.

pub use crate::abi::{
    PUFLAB_RUN_FINISHED as FINISHED, PUFLAB_RUN_IMPROVING as IMPROVING,
    PUFLAB_RUN_SEARCHING as SEARCHING, PuflabStep as Step,
};

use crate::abi::{PuflabAttack, PuflabSamples, PuflabSink, PuflabThreads, PuflabTrainingData};
use crate::ffi::{self, guard};
use crate::{ChallengeSlice, LentThreads, OptionSpec, Options, Result};
use std::ffi::{c_char, c_void};

#[derive(Clone, Copy)]
pub struct Samples<'a> {
    pub challenges: ChallengeSlice<'a>,
    /// For each challenge and target, the share of repeats that gave 1, or the mean raw value.
    /// NaN where a target was not measured.
    pub responses: &'a [f32],
}

/// What an attack may learn from, in random order.
#[derive(Clone, Copy)]
pub struct TrainingData<'a> {
    pub targets: usize,
    pub repeats: usize,
    pub real_valued: bool,
    pub train: Samples<'a>,
    pub validation: Samples<'a>,
}

impl TrainingData<'_> {
    pub fn challenge_bits(&self) -> usize {
        self.train.challenges.bits()
    }

    pub fn to_abi(&self) -> PuflabTrainingData {
        let samples = |samples: &Samples| PuflabSamples {
            count: samples.challenges.len() as u64,
            challenges: samples.challenges.words().as_ptr(),
            responses: samples.responses.as_ptr(),
        };
        PuflabTrainingData {
            challenge_bits: self.challenge_bits() as u64,
            targets: self.targets as u64,
            repeats: self.repeats as u64,
            real_valued: self.real_valued.into(),
            train: samples(&self.train),
            validation: samples(&self.validation),
        }
    }

    /// # Safety
    /// The arrays behind `data` outlive the result.
    unsafe fn from_abi(data: &PuflabTrainingData) -> Result<Self> {
        // SAFETY: the host vouches for the lengths, and the caller for the lifetime.
        let samples = |samples: PuflabSamples| unsafe {
            let (count, bits) = (samples.count, data.challenge_bits as usize);
            Ok::<_, crate::Error>(Samples {
                challenges: ffi::challenges(samples.challenges, count, bits)?,
                responses: ffi::slice(samples.responses, count * data.targets, "responses")?,
            })
        };
        Ok(Self {
            targets: data.targets as usize,
            repeats: data.repeats as usize,
            real_valued: data.real_valued != 0,
            train: samples(data.train)?,
            validation: samples(data.validation)?,
        })
    }
}

/// A setting worth racing. Its options are appended to the user's, so they repeat no given key.
pub struct Variant {
    /// Its share of the work, against the other variants.
    pub priority: f64,
    pub options: String,
}

pub trait Attack: 'static {
    const NAME: &str;
    const HELP: &str;

    fn options() -> Vec<OptionSpec<'static>>;

    /// `automatic` is set when the user named no attack; return no variant to stay out.
    fn variants(data: &TrainingData, options: &Options, automatic: bool) -> Result<Vec<Variant>>;

    /// Starts a run. `attempt` counts this variant's earlier runs.
    fn create<'a>(
        data: TrainingData<'a>,
        options: &Options,
        seed: u64,
        attempt: u64,
    ) -> Result<Box<dyn Run + 'a>>;
}

pub trait Run: Send {
    /// Trains for about `work` floating-point operations.
    fn step(&mut self, work: u64, threads: LentThreads) -> Result<Step>;

    /// Writes each target's probability of response 1, from the best model so far.
    fn predict(&mut self, challenges: ChallengeSlice, probabilities: &mut [f32]) -> Result<()>;

    fn export_onnx(&mut self) -> Result<Vec<u8>>;

    /// What the best model suggests the PUF is, such as "a 4-XOR arbiter PUF", or nothing.
    fn describe(&mut self) -> String {
        String::new()
    }
}

struct Running {
    run: Box<dyn Run>,
    challenge_bits: usize,
    targets: u64,
}

pub(crate) fn functions<A: Attack>() -> PuflabAttack {
    PuflabAttack {
        about: crate::export::about(A::NAME, A::HELP, &A::options()),
        variants: Some(variants::<A>),
        create: Some(create::<A>),
        step: Some(step),
        predict: Some(predict),
        export_onnx: Some(export_onnx),
        describe: Some(describe),
        destroy: Some(ffi::destroy::<Running>),
    }
}

unsafe extern "C" fn variants<A: Attack>(
    data: *const PuflabTrainingData,
    options: *const c_char,
    automatic: i32,
    lines: *const PuflabSink,
    error: *const PuflabSink,
) -> i32 {
    // SAFETY: the host passes what `PuflabAttack::variants` documents.
    unsafe {
        guard(error, || {
            let options = Options::parse(ffi::text(options, "options")?, &A::options())?;
            for variant in A::variants(&TrainingData::from_abi(&*data)?, &options, automatic != 0)?
            {
                let line = format!("{} {}\n", variant.priority, variant.options);
                PuflabSink::send(lines, line.as_bytes());
            }
            Ok(())
        })
    }
}

unsafe extern "C" fn create<A: Attack>(
    data: *const PuflabTrainingData,
    options: *const c_char,
    seed: u64,
    attempt: u64,
    run: *mut *mut c_void,
    error: *const PuflabSink,
) -> i32 {
    // SAFETY: the host passes what `PuflabAttack::create` documents, and keeps the data until
    // it destroys the run.
    unsafe {
        guard(error, || {
            let options = Options::parse(ffi::text(options, "options")?, &A::options())?;
            let data = TrainingData::from_abi(&*data)?;
            let running = Running {
                run: A::create(data, &options, seed, attempt)?,
                challenge_bits: data.challenge_bits(),
                targets: data.targets as u64,
            };
            *run = Box::into_raw(Box::new(running)).cast();
            Ok(())
        })
    }
}

unsafe extern "C" fn step(
    run: *mut c_void,
    work: u64,
    threads: *const PuflabThreads,
    report: *mut Step,
    error: *const PuflabSink,
) -> i32 {
    // SAFETY: the host passes what `PuflabAttack::step` documents; `create` made the run.
    unsafe {
        guard(error, || {
            *report =
                (*run.cast::<Running>()).run.step(work, LentThreads::new(threads.as_ref()))?;
            Ok(())
        })
    }
}

unsafe extern "C" fn predict(
    run: *mut c_void,
    challenges: *const u64,
    count: u64,
    probabilities: *mut f32,
    error: *const PuflabSink,
) -> i32 {
    // SAFETY: the host passes what `PuflabAttack::predict` documents; `create` made the run.
    unsafe {
        guard(error, || {
            let running = &mut *run.cast::<Running>();
            let out = ffi::slice_mut(probabilities, count * running.targets, "probabilities")?;
            running.run.predict(ffi::challenges(challenges, count, running.challenge_bits)?, out)
        })
    }
}

unsafe extern "C" fn export_onnx(
    run: *mut c_void,
    onnx: *const PuflabSink,
    error: *const PuflabSink,
) -> i32 {
    // SAFETY: the host passes what `PuflabAttack::export_onnx` documents; `create` made the run.
    unsafe {
        guard(error, || {
            PuflabSink::send(onnx, &(*run.cast::<Running>()).run.export_onnx()?);
            Ok(())
        })
    }
}

unsafe extern "C" fn describe(
    run: *mut c_void,
    text: *const PuflabSink,
    error: *const PuflabSink,
) -> i32 {
    // SAFETY: the host passes what `PuflabAttack::describe` documents; `create` made the run.
    unsafe {
        guard(error, || {
            PuflabSink::send(text, (*run.cast::<Running>()).run.describe().as_bytes());
            Ok(())
        })
    }
}
