//! People with accounts, and what each may see and do.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Code, Error, Result, TeamId, names::word_enum};

word_enum!(
    /// Each may do all that those before it may.
    PersonRole { Viewer, Operator, Owner }
);

/// Whoever holds the home's own token is none of these, and may do everything.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Person {
    pub id: String,
    pub name: String,
    pub role: PersonRole,
    /// Absent for all teams, which takes in whatever belongs to no team.
    pub team_ids: Option<Vec<TeamId>>,
    pub created_at: i64,
    /// Absent until the invitation is accepted.
    pub joined_at: Option<i64>,
}

/// What is kept of a person's token, beside its digest.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PersonToken {
    pub id: String,
    /// Absent for one of the home's owner.
    pub person_id: Option<String>,
    pub person_name: Option<String>,
    pub name: String,
    /// It came from a link, and signing out ends it.
    pub is_session: bool,
    pub created_at: i64,
    pub expires_at: Option<i64>,
    pub last_used_at: Option<i64>,
}

/// The least that a person must be to do something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Right {
    role: PersonRole,
    all_teams: bool,
}

impl Right {
    pub const VIEWER: Self = Self { role: PersonRole::Viewer, all_teams: false };
    pub const OPERATOR: Self = Self { role: PersonRole::Operator, all_teams: false };
    pub const OWNER: Self = Self { role: PersonRole::Owner, all_teams: false };
    pub const VIEWER_OF_ALL: Self = Self { all_teams: true, ..Self::VIEWER };
    pub const OPERATOR_OF_ALL: Self = Self { all_teams: true, ..Self::OPERATOR };
    pub const OWNER_OF_ALL: Self = Self { all_teams: true, ..Self::OWNER };
}

impl fmt::Display for Right {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.role.with_article(), if self.all_teams { " of all teams" } else { "" })
    }
}

impl PersonRole {
    pub fn with_article(self) -> &'static str {
        match self {
            Self::Viewer => "a viewer",
            Self::Operator => "an operator",
            Self::Owner => "an owner",
        }
    }
}

impl Person {
    pub fn sees(&self, team_id: Option<&str>) -> bool {
        self.team_ids.as_deref().is_none_or(|own| is_among(own, team_id))
    }

    pub fn has(&self, right: Right) -> bool {
        self.role >= right.role && (self.team_ids.is_none() || !right.all_teams)
    }

    /// `action` completes the sentence "It takes an owner to ...".
    pub fn require(&self, right: Right, action: &str) -> Result<()> {
        if self.has(right) {
            return Ok(());
        }
        let held = if self.team_ids.is_some() { " of chosen teams" } else { "" };
        Err(Error::new(
            Code::Forbidden,
            format!("It takes {right} to {action}."),
            format!("You are {}{held}. Ask an owner.", self.role.with_article()),
        ))
    }
}

pub(crate) fn is_among(team_ids: &[TeamId], team_id: Option<&str>) -> bool {
    team_ids.iter().any(|own| Some(&**own) == team_id)
}
