//! The values that pass to and from either database, and how our types map to them.

use std::borrow::Cow;

use serde::{Serialize, de::DeserializeOwned};
use tugline_core::{
    Accuracy, Actor, AgentId, ApprovalStatus, Author, Billing, BudgetMode, BudgetUnit, Cause, ErrorClass,
    EventKind, Interrupt, Landing, Period, Result, Role, RunId, RunStatus, Scope, TaskId, TaskStatus, TeamId,
    Usd, Verification, Wait, retention::ArchiveState,
};

use super::failed;

#[derive(Debug)]
pub(crate) enum Cell<'a> {
    Null,
    Integer(i64),
    Text(Cow<'a, str>),
    Bytes(&'a [u8]),
}

pub(crate) type Params<'a> = &'a [&'a dyn ToCell];

pub(crate) trait ToCell {
    fn to_cell(&self) -> Cell<'_>;
}

pub(crate) trait FromCell<'a>: Sized {
    fn from_cell(cell: Cell<'a>) -> Result<Self>;
}

fn mismatch<T>(cell: &Cell) -> Result<T> {
    Err(failed(format!("a row holds {cell:.40?} where {} belongs", std::any::type_name::<T>())))
}

impl<T: ToCell + ?Sized> ToCell for &T {
    fn to_cell(&self) -> Cell<'_> {
        (**self).to_cell()
    }
}

impl<T: ToCell> ToCell for Option<T> {
    fn to_cell(&self) -> Cell<'_> {
        self.as_ref().map_or(Cell::Null, T::to_cell)
    }
}

impl<'a, T: FromCell<'a>> FromCell<'a> for Option<T> {
    fn from_cell(cell: Cell<'a>) -> Result<Self> {
        match cell {
            Cell::Null => Ok(None),
            cell => T::from_cell(cell).map(Some),
        }
    }
}

impl ToCell for str {
    /// PostgreSQL cannot store NUL in text. Replacing it for both keeps the two alike.
    fn to_cell(&self) -> Cell<'_> {
        Cell::Text(if self.contains('\0') { self.replace('\0', "\u{fffd}").into() } else { self.into() })
    }
}

impl ToCell for String {
    fn to_cell(&self) -> Cell<'_> {
        self.as_str().to_cell()
    }
}

impl ToCell for Cow<'_, str> {
    fn to_cell(&self) -> Cell<'_> {
        self.as_ref().to_cell()
    }
}

impl<'a> FromCell<'a> for Cow<'a, str> {
    fn from_cell(cell: Cell<'a>) -> Result<Self> {
        match cell {
            Cell::Text(text) => Ok(text),
            other => mismatch(&other),
        }
    }
}

impl FromCell<'_> for String {
    fn from_cell(cell: Cell) -> Result<Self> {
        Cow::from_cell(cell).map(Cow::into_owned)
    }
}

impl ToCell for [u8] {
    fn to_cell(&self) -> Cell<'_> {
        Cell::Bytes(self)
    }
}

impl ToCell for Vec<u8> {
    fn to_cell(&self) -> Cell<'_> {
        Cell::Bytes(self)
    }
}

impl FromCell<'_> for Vec<u8> {
    fn from_cell(cell: Cell) -> Result<Self> {
        match cell {
            Cell::Bytes(bytes) => Ok(bytes.to_vec()),
            other => mismatch(&other),
        }
    }
}

macro_rules! integer_cells {
    ($($type:ty: $to:expr, $from:expr;)+) => {$(
        impl ToCell for $type {
            fn to_cell(&self) -> Cell<'_> {
                Cell::Integer($to(*self))
            }
        }

        impl FromCell<'_> for $type {
            fn from_cell(cell: Cell) -> Result<Self> {
                match cell {
                    Cell::Integer(number) => $from(number).map_or_else(|| mismatch(&cell), Ok),
                    other => mismatch(&other),
                }
            }
        }
    )+};
}

integer_cells! {
    i64: i64::from, Some;
    u32: i64::from, |number| u32::try_from(number).ok();
    u64: |number| i64::try_from(number).unwrap_or(i64::MAX), |number| u64::try_from(number).ok();
    bool: i64::from, |number| Some(number != 0);
    Usd: |amount: Usd| amount.0, |number| Some(Usd(number));
    // A rank, so that SQL can keep the worst of several.
    Accuracy: |accuracy| accuracy as i64, |rank| Accuracy::ALL.get(rank as usize).copied();
    EventKind: |kind| kind as i64, |place| EventKind::ALL.get(place as usize).copied();
    Actor: |actor| actor as i64, |place| Actor::ALL.get(place as usize).copied();
}

macro_rules! word_cells {
    ($($type:ty),+) => {$(
        impl ToCell for $type {
            fn to_cell(&self) -> Cell<'_> {
                Cell::Text(self.as_str().into())
            }
        }

        impl FromCell<'_> for $type {
            fn from_cell(cell: Cell) -> Result<Self> {
                match &cell {
                    Cell::Text(word) => word.parse().or_else(|_| mismatch(&cell)),
                    other => mismatch(other),
                }
            }
        }
    )+};
}

word_cells!(Author, BudgetMode, Cause, Interrupt, Role, RunStatus, Scope, TaskStatus);
word_cells!(ApprovalStatus, ArchiveState, BudgetUnit, Period, Landing, Verification, Wait);
word_cells!(tugline_core::DiffSide, tugline_core::MergeStatus, tugline_core::NodeStatus);
word_cells!(tugline_core::alerts::AlertSeverity, tugline_core::alerts::AlertStatus);
word_cells!(tugline_core::alerts::WebhookFormat, tugline_core::plugin::PluginStatus);
word_cells!(Billing, ErrorClass, tugline_core::PersonRole);
word_cells!(tugline_core::FiringStatus, tugline_core::RoutineState, tugline_core::Trigger);
word_cells!(tugline_core::memory::MemoryKind, tugline_core::memory::MemoryScope);
word_cells!(tugline_core::Asking, tugline_core::CapabilityKind);

macro_rules! id_cells {
    ($($type:ident),+) => {$(
        impl ToCell for $type {
            fn to_cell(&self) -> Cell<'_> {
                self.0.to_cell()
            }
        }

        impl FromCell<'_> for $type {
            fn from_cell(cell: Cell) -> Result<Self> {
                String::from_cell(cell).map($type)
            }
        }
    )+};
}

id_cells!(AgentId, RunId, TaskId, TeamId);

/// A value that is kept as JSON text.
pub(crate) struct Json<T>(pub T);

impl<T: Serialize> ToCell for Json<T> {
    fn to_cell(&self) -> Cell<'_> {
        Cell::Text(serde_json::to_string(&self.0).expect("stored types have string keys").into())
    }
}

impl<T: DeserializeOwned> FromCell<'_> for Json<T> {
    fn from_cell(cell: Cell) -> Result<Self> {
        serde_json::from_str(&Cow::from_cell(cell)?).map(Json).map_err(failed)
    }
}

impl<'a> FromCell<'a> for Cell<'a> {
    fn from_cell(cell: Cell<'a>) -> Result<Self> {
        Ok(cell)
    }
}
