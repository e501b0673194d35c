//! Runs each request exactly once over a line that loses, damages and doubles frames.
//!
//! A retry is the same frame with the same number, which the board answers from its cache. After
//! any failure a request is given up, never renumbered.

use crate::frames::{Frame, Port};
use puflab_sdk::{Result, bail, ensure, random};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Requests that the board can hold, and replies that it keeps.
const WINDOW: usize = 16;
const SLOT_BITS: f64 = 2600.0;
/// What a USB adapter and the scheduler may add to a round trip.
const LATENCY: Duration = Duration::from_millis(50);

const SYNC: u8 = 0;
const SYNCED: u8 = 0x80;
const NOT_RUN: u8 = 0x81;
const RESTARTED: u8 = 0x82;

pub struct Timeouts {
    /// With no frame from the board.
    pub silent: Duration,
    /// With frames, but no request finished.
    pub busy: Duration,
}

pub struct Link {
    port: Port,
    timeouts: Timeouts,
    retry_after: Duration,
    /// The number of the next request; unknown at first and after a failure.
    next: Option<u16>,
}

struct Pending {
    encoded: Vec<u8>,
    reply: Option<Frame>,
    /// It has been sent again on a sign of loss. Further tries wait for the line to fall quiet.
    chased: bool,
}

impl Link {
    pub fn open(name: &str, baud: u32, timeouts: Timeouts) -> Result<Self> {
        let window_time = Duration::from_secs_f64(WINDOW as f64 * SLOT_BITS / f64::from(baud));
        // A slow line can be quiet for this long with nothing wrong.
        let timeouts = Timeouts { silent: timeouts.silent + window_time, ..timeouts };
        let port = Port::open(name, baud, timeouts.silent)?;
        Ok(Self { port, timeouts, retry_after: LATENCY + window_time, next: None })
    }

    /// Runs a command once for each payload, with the line kept full, and hands over the replies
    /// in order. A request or a reply that is longer than a slot must be the only one.
    pub fn run(
        &mut self,
        command: u8,
        mut payloads: impl Iterator<Item = Vec<u8>>,
        mut take: impl FnMut(Frame) -> Result<()>,
    ) -> Result<()> {
        let mut oldest = self.next.take().map_or_else(|| self.sync(), Ok)?;
        let mut window = VecDeque::new();
        let (mut heard, mut advanced) = (Instant::now(), Instant::now());
        loop {
            for payload in payloads.by_ref().take(WINDOW - window.len()) {
                let number = oldest.wrapping_add(window.len() as u16);
                let encoded = Frame { number, code: command, payload }.encode();
                self.port.send(&encoded)?;
                window.push_back(Pending { encoded, reply: None, chased: false });
            }
            if window.is_empty() {
                self.next = Some(oldest);
                return Ok(());
            }
            if let Some(frame) = self.port.receive(self.retry_after)? {
                heard = Instant::now();
                self.handle(frame, oldest, window.make_contiguous())?;
            } else {
                self.check_silence(heard)?;
                let mut unanswered = window.iter().filter(|pending| pending.reply.is_none());
                unanswered.try_for_each(|pending| self.port.send(&pending.encoded))?;
            }
            while let Some(reply) = window.front_mut().and_then(|pending| pending.reply.take()) {
                window.pop_front();
                (oldest, advanced) = (oldest.wrapping_add(1), Instant::now());
                take(reply)?;
            }
            let (waited, seconds) = (advanced.elapsed(), self.timeouts.busy.as_secs_f64());
            ensure!(
                waited < self.timeouts.busy,
                Device,
                "the board answers, but has finished nothing in {seconds} s (busy_timeout); \
                 a ring may be dead, or the flash missing"
            );
        }
    }

    fn handle(&self, frame: Frame, oldest: u16, window: &mut [Pending]) -> Result<()> {
        let place = |number: u16| usize::from(number.wrapping_sub(oldest));
        let own = place(frame.number);
        match frame.code {
            // Left over from earlier requests, or from an earlier host.
            _ if own >= window.len() => {}
            SYNCED => {}
            RESTARTED => bail!(Device, "the board has restarted"),
            NOT_RUN => {
                let missing = expected_number(&frame).map_or(own, place);
                if missing < own && !std::mem::replace(&mut window[missing].chased, true) {
                    // The board has dropped everything after the one that it missed.
                    let mut dropped = window[missing..].iter();
                    dropped.try_for_each(|pending| self.port.send(&pending.encoded))?;
                }
            }
            _ => {
                window[own].reply.get_or_insert(frame);
                // The board runs requests in order, so the replies to earlier ones were lost.
                for pending in window[..own].iter_mut().filter(|pending| pending.reply.is_none()) {
                    if !std::mem::replace(&mut pending.chased, true) {
                        self.port.send(&pending.encoded)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Asks the board which number it expects. The random token tells its answer from stale ones.
    fn sync(&mut self) -> Result<u16> {
        let (token, started) = (random::fresh_seed() as u16, Instant::now());
        let request = Frame { number: token, code: SYNC, payload: Vec::new() }.encode();
        loop {
            self.port.send(&request)?;
            while let Some(frame) = self.port.receive(self.retry_after)? {
                let answers = frame.code == SYNCED && frame.number == token;
                if let Some(next) = expected_number(&frame).filter(|_| answers) {
                    return Ok(next);
                }
                let in_time = started.elapsed() < self.timeouts.silent;
                ensure!(in_time, Device, "frames come from the board, but none is an answer");
                let echoed = frame.encode() == request;
                ensure!(!echoed, Device, "the port only echoes what it is sent");
            }
            self.check_silence(started)?;
        }
    }

    fn check_silence(&self, since: Instant) -> Result<()> {
        let seconds = self.timeouts.silent.as_secs_f64();
        match since.elapsed() < self.timeouts.silent {
            true => Ok(()),
            false if self.port.heard_noise => bail!(
                Device,
                "bytes came, but no intact frame in {seconds:.1} s; check the baud rate, and that \
                 the board runs puflab's design"
            ),
            false => bail!(
                Device,
                "the board is silent: nothing came in {seconds:.1} s; check its power, its \
                 bitstream and the port's name"
            ),
        }
    }
}

fn expected_number(notice: &Frame) -> Option<u16> {
    notice.payload[..].try_into().ok().map(u16::from_le_bytes)
}
