//! Races attack variants in slices, gives more to those that move, and restarts those that stick.
//!
//! Every decision rests on counted work and validation scores, never on the clock or the thread
//! count, so a seed repeats a race that ends before its time limit.

use super::score::{BROKEN_AT, CEILING_REACHED, Score};
use super::split::Split;
use crate::plugin::{Attack, Run, Variant};
use crate::{Progress, Result, error, random};
use puflab_sdk::attack::{FINISHED, IMPROVING, Step, TrainingData};
use rand::Rng;
use rayon::prelude::*;
use serde::Serialize;
use std::time::{Duration, Instant};

/// Floating-point operations shared out in each round: some tens of milliseconds.
const ROUND: f64 = 12e9;
/// Rounds grow with the race, since threads idle at the end of each.
const LONGEST_ROUND: f64 = 80e9;
/// A lane saves up its share until a slice is worth warming the caches for.
const SLICE: f64 = 1e9;
/// A run that has left the baseline gets up to this many times the top priority.
const MOVING_BOOST: f64 = 24.0;
/// A variant that once came close gets up to this many times its own priority.
const NEAR_MISS_BOOST: f64 = 8.0;
/// Attempts before failure counts against a variant.
const FAIR_CHANCES: f64 = 8.0;
/// Luck gains this much likelihood on the validation set once in a thousand runs.
const CLEAR_NATS: f64 = 7.0;
/// One run this good ends the race. Between this and [`BROKEN_AT`] it takes two.
const CONVINCING: f64 = 0.94;
/// The same, as a share of the way to a known noise ceiling.
const CONVINCING_SHARE: f64 = 0.88;

pub struct Rules {
    pub seed: u64,
    /// The likeliest variant is restarted until it has had both of these; others get their share.
    pub attempts: u64,
    pub least_work: f64,
    pub started: Instant,
    /// Of the whole attack, which may hold several races.
    pub time_limit: Duration,
    pub deadline: Instant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    #[default]
    Cloned,
    OutOfAttempts,
    TimeLimit,
}

#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    pub model: String,
    pub attempts: u64,
    pub samples: u64,
    /// Of the best attempt.
    pub validation_accuracy: f64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct CurvePoint {
    pub seconds: f64,
    pub samples: u64,
    pub train_loss: f64,
    pub validation_loss: f64,
    pub validation_accuracy: f64,
}

pub struct Entrant<'a> {
    attack: &'a Attack,
    data: TrainingData<'a>,
    options: String,
    priority: f64,
}

impl<'a> Entrant<'a> {
    pub fn new(attack: &'a Attack, data: TrainingData<'a>, given: &str, variant: Variant) -> Self {
        let parts = [given.trim(), &variant.options];
        let options =
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(",");
        Self { attack, data, options, priority: variant.priority }
    }

    fn label(&self) -> String {
        let colon = if self.options.is_empty() { "" } else { ":" };
        format!("{}{colon}{}", self.attack.about.name, self.options)
    }
}

pub struct Outcome<'a> {
    pub run: Run<'a>,
    pub attack: &'static str,
    pub attacks_tried: Vec<&'static str>,
    pub winner: String,
    pub curve: Vec<CurvePoint>,
    pub trials: Vec<Trial>,
    pub ending: Ending,
}

/// One run, from its start to its end.
struct Attempt<'a> {
    run: Run<'a>,
    last: Step,
    samples: u64,
    work: u64,
    curve: Vec<CurvePoint>,
}

/// One variant's place in the race, which its attempts take in turn.
struct Lane<'a> {
    entrant: Entrant<'a>,
    seed: u64,
    trial: Trial,
    attempts_allowed: u64,
    work_owed: f64,
    last_loss: f64,
    credit: f64,
    current: Option<Attempt<'a>>,
}

struct Best<'a> {
    attempt: Attempt<'a>,
    lane: usize,
    accuracy: f64,
}

struct Race<'a> {
    split: &'a Split,
    lanes: Vec<Lane<'a>>,
    top_priority: f64,
    work: f64,
    baseline: f64,
    best: Option<Best<'a>>,
    /// Finished runs that cloned every target, with a convincing one counted twice.
    clones: u32,
}

/// Runs on the caller's thread pool.
pub fn run<'a>(
    entrants: Vec<Entrant<'a>>,
    split: &'a Split,
    rules: &Rules,
    progress: &Progress,
) -> Result<Outcome<'a>> {
    let mut race = Race::new(entrants, split, rules);
    let ending = loop {
        race.round(rules.started)?;
        race.retire(|_, attempt| attempt.last.state == FINISHED)?;
        if race.is_won() {
            race.retire(Race::cannot_overtake)?;
            race.lanes.iter_mut().for_each(Lane::close);
        }
        if !race.lanes.iter().any(Lane::is_live) {
            break if race.clones > 0 { Ending::Cloned } else { Ending::OutOfAttempts };
        }
        let time_used = rules.started.elapsed().div_duration_f64(rules.time_limit);
        progress.set_message(race.standing());
        progress.advance(time_used)?;
        if Instant::now() >= rules.deadline {
            race.retire(|_, _| true)?;
            break Ending::TimeLimit;
        }
    };
    let Best { attempt, lane, .. } =
        race.best.ok_or_else(|| error!(Internal, "no run was made"))?;
    let entrant = &race.lanes[lane].entrant;
    let started = || race.lanes.iter().filter(|lane| lane.trial.attempts > 0);
    let attacks_tried = started().map(|lane| lane.entrant.attack.about.name).collect();
    Ok(Outcome {
        run: attempt.run,
        attack: entrant.attack.about.name,
        winner: entrant.label(),
        curve: attempt.curve,
        trials: started().map(|lane| lane.trial.clone()).collect(),
        attacks_tried,
        ending,
    })
}

impl<'a> Race<'a> {
    fn new(entrants: Vec<Entrant<'a>>, split: &'a Split, rules: &Rules) -> Self {
        let top_priority = entrants.iter().map(|entrant| entrant.priority).fold(0.0, f64::max);
        let mut seeds = random::seeded("race", rules.seed, 0);
        let lane = |entrant: Entrant<'a>| Lane {
            seed: seeds.next_u64(),
            trial: Trial {
                model: entrant.label(),
                attempts: 0,
                samples: 0,
                validation_accuracy: 0.0,
            },
            work_owed: rules.least_work * entrant.priority / top_priority,
            last_loss: f64::NAN,
            attempts_allowed: (rules.attempts as f64 * entrant.priority / top_priority).ceil()
                as u64,
            credit: SLICE * entrant.priority / top_priority,
            current: None,
            entrant,
        };
        let validation = split.training_data().validation;
        let guessed = split.scores(validation, &vec![0.0; validation.responses.len()]);
        Self {
            split,
            lanes: entrants.into_iter().map(lane).collect(),
            top_priority,
            work: 0.0,
            baseline: guessed.iter().map(|score| score.baseline).sum::<f64>()
                / split.targets as f64,
            best: None,
            clones: 0,
        }
    }

    fn is_won(&self) -> bool {
        self.clones >= 2
    }

    /// The share of the way from the baseline to a perfect score.
    fn gain(&self, accuracy: f64) -> f64 {
        ((accuracy - self.baseline) / (1.0 - self.baseline).max(1e-9)).max(0.0)
    }

    /// Each lane's claim on the next round.
    fn weights(&self) -> Vec<f64> {
        let boosts: Vec<f64> = self.lanes.iter().map(|lane| self.boost(lane)).collect();
        let weight = |(lane, &boost): (&Lane, &f64)| {
            // An attack's variants tend to move together, so they share their largest boost.
            let kin = self.lanes.iter().zip(&boosts);
            let kin =
                kin.filter(|(other, _)| std::ptr::eq(other.entrant.attack, lane.entrant.attack));
            let (largest, sum) =
                kin.fold((0.0, 1e-9), |(largest, sum), (_, &b)| (b.max(largest), sum + b));
            if lane.is_live() { lane.standing_claim() + boost * largest / sum } else { 0.0 }
        };
        self.lanes.iter().zip(&boosts).map(weight).collect()
    }

    fn boost(&self, lane: &Lane) -> f64 {
        let Lane { trial, current, .. } = lane;
        // Only new ground earns the full boost, or a variant that fits halfway would keep it.
        let is_news = |last: &Step| {
            trial.attempts <= 1 || last.validation_accuracy > trial.validation_accuracy
        };
        match current {
            Some(Attempt { last, .. }) if last.state == IMPROVING && is_news(last) => {
                MOVING_BOOST * self.top_priority * (0.1 + self.gain(last.validation_accuracy))
            }
            _ if lane.is_live() => {
                NEAR_MISS_BOOST
                    * lane.standing_claim()
                    * self.gain(trial.validation_accuracy).powi(2)
            }
            _ => 0.0,
        }
    }

    fn round(&mut self, started: Instant) -> Result<()> {
        let weights = self.weights();
        let (total, round) =
            (weights.iter().sum::<f64>(), (self.work / 50.0).clamp(ROUND, LONGEST_ROUND));
        self.work += round;
        for (lane, weight) in self.lanes.iter_mut().zip(weights) {
            lane.credit += round * weight / total;
        }
        let due = self.lanes.iter_mut().filter(|lane| lane.is_live() && lane.credit >= SLICE);
        let mut due: Vec<_> = due.collect();
        // Longest first, so that the threads finish together.
        due.sort_by(|a, b| b.credit.total_cmp(&a.credit));
        due.into_iter().par_bridge().try_for_each(|lane| lane.step(started))
    }

    /// With a clone in hand, only a run that is close behind and has had less work may go on.
    fn cannot_overtake(&self, attempt: &Attempt) -> bool {
        self.best.as_ref().is_some_and(|best| {
            let gain = self.gain(attempt.last.validation_accuracy);
            gain < 0.9 * self.gain(best.accuracy) || attempt.work >= best.attempt.work
        })
    }

    /// Ends the attempts that `done` picks, and keeps the best of them.
    fn retire(&mut self, done: impl Fn(&Self, &Attempt) -> bool) -> Result<()> {
        for index in 0..self.lanes.len() {
            let is_done = self.lanes[index].current.as_ref().is_some_and(|a| done(self, a));
            let Some(mut attempt) = self.lanes[index].current.take_if(|_| is_done) else {
                continue;
            };
            let (split, lane) = (self.split, &mut self.lanes[index]);
            let validation = split.training_data().validation;
            let scores = split.scores(validation, &attempt.run.predict(validation.challenges)?);
            let accuracy = scores.iter().map(|s| s.accuracy).sum::<f64>() / scores.len() as f64;
            let all_reach = |bar: f64, share: f64| {
                // On a biased PUF, a clone must also halve the baseline's errors.
                let outright =
                    |score: &Score| score.accuracy >= bar.max(0.5 + score.baseline / 2.0);
                let mut judged = scores.iter().zip(&split.ceilings);
                u32::from(
                    judged
                        .all(|(score, &ceiling)| outright(score) || score.reaches(ceiling, share)),
                )
            };
            self.clones +=
                all_reach(BROKEN_AT, CEILING_REACHED) + all_reach(CONVINCING, CONVINCING_SHARE);
            lane.trial.validation_accuracy = lane.trial.validation_accuracy.max(accuracy);
            // An attack with nothing random in it would only repeat itself.
            let loss = attempt.last.validation_loss;
            if std::mem::replace(&mut lane.last_loss, loss) == loss {
                lane.close();
            }
            // The extra restarts are for getting off the baseline at all.
            let guessing = -[self.baseline, 1.0 - self.baseline]
                .map(|p| p * p.max(1e-9).ln())
                .iter()
                .sum::<f64>();
            if (guessing - loss) * validation.challenges.len() as f64 > CLEAR_NATS {
                self.lanes.iter_mut().for_each(|lane| lane.work_owed = 0.0);
            }
            let rank = |accuracy: f64, attempt: &Attempt| (accuracy, -attempt.last.validation_loss);
            if self
                .best
                .as_ref()
                .is_none_or(|b| rank(accuracy, &attempt) > rank(b.accuracy, &b.attempt))
            {
                self.best = Some(Best { attempt, lane: index, accuracy });
            }
        }
        Ok(())
    }

    fn standing(&self) -> String {
        let running = self.lanes.iter().filter_map(|lane| {
            Some((lane.current.as_ref()?.last.validation_accuracy, &lane.entrant))
        });
        let finished = self.best.iter().map(|best| (best.accuracy, &self.lanes[best.lane].entrant));
        let leader = running.chain(finished).max_by(|a, b| a.0.total_cmp(&b.0));
        let text = |(accuracy, entrant): (f64, &Entrant)| {
            format!("{:.1}% by {}", 100.0 * accuracy, entrant.label())
        };
        leader.map(text).unwrap_or_default()
    }
}

impl<'a> Lane<'a> {
    fn is_live(&self) -> bool {
        self.current.is_some()
            || self.trial.attempts < self.attempts_allowed
            || self.work_owed > 0.0
    }

    /// Many failures make a variant less likely to be the right one.
    fn standing_claim(&self) -> f64 {
        self.entrant.priority / (self.trial.attempts as f64 / FAIR_CHANCES).max(1.0).sqrt()
    }

    /// Lets the current attempt run on, and starts no other.
    fn close(&mut self) {
        (self.attempts_allowed, self.work_owed) = (0, 0.0);
    }

    fn step(&mut self, started: Instant) -> Result<()> {
        let attempt = match &mut self.current {
            Some(attempt) => attempt,
            vacant => {
                let Entrant { attack, data, options, .. } = &self.entrant;
                let seed = self.seed.wrapping_add(self.trial.attempts);
                let run = attack.create(*data, options, seed, self.trial.attempts)?;
                self.trial.attempts += 1;
                vacant.insert(Attempt {
                    run,
                    last: Step::default(),
                    samples: 0,
                    work: 0,
                    curve: Vec::new(),
                })
            }
        };
        let step = attempt.run.step(self.credit as u64)?;
        // Unused credit is dropped, so that a plugin that reports no work cannot pile it up.
        self.credit = (self.credit - step.work as f64).min(0.0);
        self.work_owed -= (step.work as f64).max(SLICE);
        self.trial.samples += step.samples;
        attempt.samples += step.samples;
        attempt.work += step.work;
        attempt.last = step;
        // Points thin out as the run grows, so the curve stays small.
        if attempt
            .curve
            .last()
            .is_none_or(|point| attempt.samples > point.samples + point.samples / 50)
            || step.state == FINISHED
        {
            attempt.curve.push(CurvePoint {
                seconds: started.elapsed().as_secs_f64(),
                samples: attempt.samples,
                train_loss: step.train_loss,
                validation_loss: step.validation_loss,
                validation_accuracy: step.validation_accuracy,
            });
        }
        Ok(())
    }
}
