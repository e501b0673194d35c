//! Float arrays that start on a cache line, so that no vector load straddles two.

use crate::ALIGN;
use std::ops::{Deref, DerefMut};

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([f32; ALIGN]);

#[derive(Clone, Default)]
pub struct Floats(Vec<Line>);

impl Floats {
    /// `length` is rounded up to a multiple of [`ALIGN`].
    pub fn zeros(length: usize) -> Self {
        Self(vec![Line([0.0; ALIGN]); length.div_ceil(ALIGN)])
    }

    pub fn resize(&mut self, length: usize) {
        self.0.resize(length.div_ceil(ALIGN), Line([0.0; ALIGN]));
    }
}

impl Deref for Floats {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Floats {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
