//! Checked frames over a serial port. `docs/uart.md` has the format.

use puflab_sdk::{Error, Result, error};
use serial2::{KeepSettings, SerialPort};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

/// Longer than any frame. Without a limit, noise with no zero in it would pile up.
const MAX_ENCODED_BYTES: usize = 4096;

pub struct Frame {
    pub number: u16,
    /// A request's command, or how it went.
    pub code: u8,
    pub payload: Vec<u8>,
}

impl Frame {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = [&self.number.to_le_bytes()[..], &[self.code], &self.payload].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        // The zero in front cuts this frame off from the remains of a damaged one.
        cobs::encode_vec_including_sentinels(&bytes)
    }

    fn decode(encoded: &[u8]) -> Option<Self> {
        let bytes = cobs::decode_vec(encoded).ok()?;
        let (body, &check) = bytes.split_last_chunk()?;
        let (&[low, high, code], payload) = body.split_first_chunk()?;
        let frame = Self { number: u16::from_le_bytes([low, high]), code, payload: payload.into() };
        (crc32fast::hash(body) == u32::from_le_bytes(check)).then_some(frame)
    }
}

pub struct Port {
    port: SerialPort,
    unread: Vec<u8>,
    /// Whether bytes have come since the last intact frame.
    pub heard_noise: bool,
}

fn lost(cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::TimedOut => error!(Device, "the board is silent, and its port takes no data"),
        _ => error!(Device, "the connection is lost; is the cable out? ({cause})"),
    }
}

/// Two hosts on one line would each take the other's replies for their own.
#[cfg(unix)]
fn claim(port: &SerialPort) -> io::Result<()> {
    let file = std::fs::File::from(std::os::fd::AsFd::as_fd(port).try_clone_to_owned()?);
    file.try_lock().map_err(|cause| match cause {
        std::fs::TryLockError::WouldBlock => io::Error::other("it is already in use"),
        std::fs::TryLockError::Error(cause) => cause,
    })
}

impl Port {
    pub fn open(name: &str, baud: u32, timeout: Duration) -> Result<Self> {
        let open = || {
            let mut port = SerialPort::open(name, KeepSettings)?;
            // Windows never shares a port.
            #[cfg(unix)]
            claim(&port)?;
            let mut settings = port.get_configuration()?;
            settings.set_raw();
            settings.set_baud_rate(baud)?;
            port.set_configuration(&settings)?;
            port.set_write_timeout(timeout)?;
            port.discard_buffers()?;
            Ok(Self { port, unread: Vec::new(), heard_noise: false })
        };
        open().map_err(|cause: io::Error| error!(Device, "cannot open it as a port: {cause}"))
    }

    pub fn send(&self, encoded: &[u8]) -> Result<()> {
        self.port.write_all(encoded).map_err(lost)
    }

    /// The next intact frame, if one comes in time.
    pub fn receive(&mut self, wait: Duration) -> Result<Option<Frame>> {
        let deadline = Instant::now() + wait;
        loop {
            while let Some(end) = self.unread.iter().position(|&byte| byte == 0) {
                let frame = Frame::decode(&self.unread[..end]);
                self.unread.drain(..=end);
                if frame.is_some() {
                    self.heard_noise = false;
                    return Ok(frame);
                }
            }
            if self.unread.len() > MAX_ENCODED_BYTES {
                self.unread.clear();
            }
            let Some(wait) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(None);
            };
            self.port.set_read_timeout(wait.max(Duration::from_millis(1))).map_err(lost)?;
            let mut bytes = [0; 1024];
            match self.port.read(&mut bytes) {
                Ok(0) => return Err(lost(ErrorKind::UnexpectedEof.into())),
                Ok(count) => {
                    self.unread.extend(&bytes[..count]);
                    self.heard_noise = true;
                }
                Err(cause) if cause.kind() == ErrorKind::TimedOut => return Ok(None),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(lost(cause)),
            }
        }
    }
}
