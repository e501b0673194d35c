//! A fixed number of places for connections, lent in the order that threads ask for them.

use super::connection::Connection;
use crate::threads::lock;
use crate::{Result, error};
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{self, SendError, Sender};
use std::time::Duration;

type Place = Option<Connection>;

pub struct Pool(Mutex<State>);

struct State {
    /// The last one used is on top, so that one thread needs only one connection.
    free: Vec<Place>,
    waiting: VecDeque<Sender<Place>>,
}

pub struct Loan<'a> {
    pool: &'a Pool,
    pub place: Place,
}

impl Pool {
    pub fn new(size: usize) -> Self {
        let free = (0..size).map(|_| None).collect();
        Self(Mutex::new(State { free, waiting: VecDeque::new() }))
    }

    pub fn lend(&self, timeout: Duration) -> Result<Loan<'_>> {
        let mut state = lock(&self.0);
        if let Some(place) = state.free.pop() {
            return Ok(Loan { pool: self, place });
        }
        let (sender, receiver) = mpsc::channel();
        state.waiting.push_back(sender);
        drop(state);
        let place = receiver.recv_timeout(timeout).or_else(|_| {
            // Under the lock no place can be sent between the last look and hanging up.
            let _state = lock(&self.0);
            let late = receiver.try_recv();
            drop(receiver);
            late.map_err(|_| error!(Store, "no connection came free in {} s", timeout.as_secs()))
        })?;
        Ok(Loan { pool: self, place })
    }

    /// What broke one connection has most likely broken the idle ones too.
    pub fn close_idle(&self) {
        let idle: Vec<_> = lock(&self.0).free.iter_mut().map(Option::take).collect();
        drop(idle);
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let (mut place, mut state) = (self.place.take(), lock(&self.pool.0));
        while let Some(next) = state.waiting.pop_front() {
            let Err(SendError(unwanted)) = next.send(place) else { return };
            place = unwanted;
        }
        state.free.push(place);
    }
}
