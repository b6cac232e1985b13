//! People, their tokens, and signing this machine's commands in to another server.

use std::num::NonZeroU16;

use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::{Value, json};
use tugline_core::{Code, Person, PersonRole, PersonToken, Result, Team, id_tail, limits};
use tugline_engine::Invited;

use super::{Context, providers::read_secret};
use crate::{
    cli::PageArguments,
    client::{Client, route},
    home::Home,
    output::{Output, local_time, note},
    remote::{Remote, address},
};

#[derive(Subcommand)]
pub enum Command {
    /// List the people who have an account
    People(PageArguments),
    /// Invite, change or remove a person
    #[command(subcommand)]
    Person(PersonCommand),
    /// List your API tokens and sign-ins
    Tokens {
        /// Those of all people
        #[arg(long)]
        everyone: bool,
        #[command(flatten)]
        page: PageArguments,
    },
    /// Make or revoke an API token
    #[command(subcommand)]
    Token(TokenCommand),
    /// Show which server commands go to, and as whom
    Whoami,
}

#[derive(Subcommand)]
pub enum PersonCommand {
    /// Create an account, and print the link that signs its person in
    Invite {
        name: String,
        /// viewer, operator or owner
        #[arg(long)]
        role: PersonRole,
        #[command(flatten)]
        teams: TeamChoice,
    },
    /// Print a new link for a person, in place of any earlier one
    Link { person: String },
    /// Change a person's name, role or teams, at once
    Edit {
        person: String,
        /// A new name
        #[arg(long)]
        name: Option<String>,
        /// viewer, operator or owner
        #[arg(long)]
        role: Option<PersonRole>,
        #[command(flatten)]
        teams: TeamChoice,
    },
    /// Remove a person with their tokens
    Remove { person: String },
}

#[derive(Args)]
pub struct TeamChoice {
    /// A team that they are in. Give it once for each
    #[arg(long, conflicts_with = "all_teams")]
    team: Vec<String>,
    /// Every team, present and future, and all that belongs to none
    #[arg(long)]
    all_teams: bool,
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Print a new token that may do what you may
    Create {
        /// What it is for
        name: String,
        /// End it after so many days
        #[arg(long)]
        days: Option<NonZeroU16>,
    },
    /// End a token, by its id or its name
    Revoke { token: String },
}

impl TeamChoice {
    fn body(self, name: Option<String>, role: Option<PersonRole>) -> Value {
        let team_ids = Some(self.team).filter(|teams| !teams.is_empty());
        json!({"name": name, "role": role, "teamIds": team_ids, "allTeams": self.all_teams.then_some(true)})
    }
}

impl Context {
    pub(super) async fn people(&mut self, command: Command) -> Result<()> {
        match command {
            Command::People(page) => self.list_people(page).await,
            Command::Person(command) => self.person(command).await,
            Command::Tokens { everyone, page } => self.list_person_tokens(everyone, page).await,
            Command::Token(TokenCommand::Create { name, days }) => {
                let answer = self
                    .client
                    .post(route(&["tokens"]), json!({"name": name, "expiresInDays": days}))
                    .await?;
                let token = answer.field("token")?;
                self.output.data(&answer.0, || token);
                note("It is not shown again.");
                Ok(())
            }
            Command::Token(TokenCommand::Revoke { token }) => {
                let answer =
                    self.client.call(Method::DELETE, route(&["tokens", &token]), Value::Null).await?;
                self.output.data(&answer.0, || "Revoked.".into());
                Ok(())
            }
            Command::Whoami => self.whoami().await,
        }
    }

    async fn person(&mut self, command: PersonCommand) -> Result<()> {
        let answer = match command {
            PersonCommand::Invite { name, role, teams } => {
                self.client.post(route(&["people"]), teams.body(Some(name), Some(role))).await?
            }
            PersonCommand::Link { person } => {
                self.client.post(route(&["people", &person, "invitation"]), Value::Null).await?
            }
            PersonCommand::Edit { person, name, role, teams } => {
                let answer = self
                    .client
                    .call(Method::PATCH, route(&["people", &person]), teams.body(name, role))
                    .await?;
                let text = self.introduce(&answer.field("person")?).await?;
                self.output.data(&answer.0, || format!("{text}."));
                return Ok(());
            }
            PersonCommand::Remove { person } => {
                let answer =
                    self.client.call(Method::DELETE, route(&["people", &person]), Value::Null).await?;
                self.output.data(&answer.0, || "Removed. Their tokens no longer work.".into());
                return Ok(());
            }
        };
        let Invited { person, link, is_local, expires_at, .. } = answer.whole()?;
        self.output.data(&answer.0, || link);
        note(&format!("Send it to {} alone. It works once, until {}.", person.name, local_time(expires_at)));
        if is_local {
            note("It has this server's own address. Set TUGLINE_PUBLIC_URL to the one that others reach.");
        }
        Ok(())
    }

    async fn list_people(&mut self, page: PageArguments) -> Result<()> {
        let (answer, teams) =
            (self.client.get(page.apply(route(&["people"]))).await?, self.all_teams().await?);
        let row = |person: Person| {
            let (teams, joined) = (teams_of(&person, &teams), person.joined_at.map(local_time));
            let id = id_tail(&person.id, 8).to_owned();
            [id, person.name, person.role.to_string(), teams, joined.unwrap_or("invited".into())]
        };
        let rows = answer.field::<Vec<Person>>("people")?.into_iter().map(row).collect();
        let alone = "Nobody else has an account. Invite someone with `tugline person invite`.";
        self.output.table(&answer.0, ["ID", "NAME", "ROLE", "TEAMS", "JOINED"], rows, alone);
        Ok(())
    }

    async fn list_person_tokens(&mut self, everyone: bool, page: PageArguments) -> Result<()> {
        let answer = self.client.get(page.apply(route(&["tokens"]).with("everyone", Some(everyone)))).await?;
        let row = |token: PersonToken| {
            let [used, expires] =
                [token.last_used_at, token.expires_at].map(|time| time.map_or("never".into(), local_time));
            let holder = token.person_name.unwrap_or("The owner".into());
            [id_tail(&token.id, 8).to_owned(), token.name, holder, used, expires]
        };
        let rows = answer.field::<Vec<PersonToken>>("tokens")?.into_iter().map(row).collect();
        let none = "There are no tokens. Make one with `tugline token create NAME`.";
        self.output.table(&answer.0, ["ID", "NAME", "PERSON", "LAST USED", "EXPIRES"], rows, none);
        Ok(())
    }

    async fn whoami(&mut self) -> Result<()> {
        let mut answer = self.client.get(route(&["me"])).await?;
        let who = match answer.field::<Option<Person>>("person")? {
            Some(person) => self.introduce(&person).await?,
            None => "You are the owner".to_owned(),
        };
        let url = (!self.client.is_direct()).then(|| self.client.url());
        answer.0["url"] = json!(url);
        self.output.data(&answer.0, || format!("{who}, at {}.", url.unwrap_or("this machine's home")));
        Ok(())
    }

    async fn introduce(&mut self, person: &Person) -> Result<String> {
        let teams = teams_of(person, &self.all_teams().await?);
        Ok(format!("{} is {} of {teams}", person.name, person.role.with_article()))
    }

    async fn all_teams(&mut self) -> Result<Vec<Team>> {
        self.client.get(route(&["teams"]).with("limit", Some(limits::PAGE_ROWS))).await?.field("teams")
    }
}

fn teams_of(person: &Person, teams: &[Team]) -> String {
    let Some(ids) = &person.team_ids else { return "all teams".into() };
    let names = ids.iter().map(|id| teams.iter().find(|team| team.id == *id));
    Vec::from_iter(names.map(|team| team.map_or("an archived team", |team| &team.name))).join(", ")
}

pub(super) async fn login(link: &str, output: Output) -> Result<()> {
    let (home, (url, code)) = (Home::open()?, address(link)?);
    let code = code.map_or_else(|| read_secret("Your token: "), Ok)?;
    let mut stranger = Client::to(home.clone(), Remote { url: url.clone(), token: String::new() })?;
    let token = stranger.post(route(&["session"]), json!({"code": code})).await?.field("token")?;
    let remote = Remote { url, token };
    remote.save(&home)?;
    Context { client: Client::to(home, remote)?, output, failed: false }.whoami().await
}

pub(super) async fn logout(output: Output) -> Result<()> {
    let home = Home::open()?;
    let Some(remote) = Remote::saved(&home)? else {
        output.data(&json!({"ok": true}), || "You were not logged in to any server.".into());
        return Ok(());
    };
    Remote::forget(&home)?;
    match end_session(Client::to(home, remote)?).await {
        Err(error) if error.code != Code::Unauthorized => {
            note(&format!("The token is forgotten here, but the server was not told: {}", error.message));
        }
        Ok(()) | Err(_) => {}
    }
    output.data(&json!({"ok": true}), || "Logged out. Commands use this machine's home again.".into());
    Ok(())
}

/// An API token may be in use elsewhere, and so is left.
async fn end_session(mut client: Client) -> Result<()> {
    let token: Option<PersonToken> = client.get(route(&["me"])).await?.field("token")?;
    match token.filter(|token| token.is_session) {
        Some(token) => {
            client.call(Method::DELETE, route(&["tokens", &token.id]), Value::Null).await.map(drop)
        }
        None => Ok(()),
    }
}
