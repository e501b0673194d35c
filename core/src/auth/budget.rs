//! Exposure budgets: a tenth of the CRPs at which the best bundled attack first clones a chip.
//! `make budgets` regenerates the table.

use puflab_base::quantize::Profile;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

const SAFETY_FACTOR: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Measured,
    Extrapolated,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BudgetRow {
    pub elements: usize,
    pub q: usize,
    pub fold: usize,
    pub first_success_crps: u64,
    pub basis: Basis,
}

impl BudgetRow {
    pub fn budget_bits(&self) -> u64 {
        self.first_success_crps / SAFETY_FACTOR
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BudgetTable {
    pub format: u32,
    pub attacks: Vec<String>,
    pub rows: Vec<BudgetRow>,
}

impl BudgetTable {
    pub fn bundled() -> &'static Self {
        static TABLE: LazyLock<BudgetTable> = LazyLock::new(|| {
            serde_json::from_str(include_str!("budgets.json")).expect("the table is generated")
        });
        &TABLE
    }

    /// A loop between two tabulated lengths gets the shorter one's row.
    pub fn find(&self, elements: usize, Profile { q, fold }: Profile) -> Option<&BudgetRow> {
        let fits = |row: &&BudgetRow| (row.q, row.fold) == (q, fold) && row.elements <= elements;
        self.rows.iter().filter(fits).max_by_key(|row| row.elements)
    }
}
