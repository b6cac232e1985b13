//! The one skill that the team has.

use std::path::Path;

use tugline_core::{CapabilityKind, OnPath, Result, SkillSource, Team};
use tugline_engine::{Engine, NewGrant};

const MANIFEST: &str = include_str!("../data/skills/accessible-forms/SKILL.md");

pub async fn install(engine: &Engine, team: &Team, home: &Path) -> Result<()> {
    let folder = home.join("accessible-forms");
    std::fs::create_dir_all(&folder)
        .and_then(|()| std::fs::write(folder.join("SKILL.md"), MANIFEST))
        .on("write", &folder)?;
    let source = SkillSource { location: folder.display().to_string(), ..SkillSource::default() };
    for skill in engine.install_skills(source).await?.skills {
        let grant = NewGrant {
            kind: CapabilityKind::Skill,
            name: skill.name,
            team_id: Some(team.id.0.clone()),
            agent_id: None,
            everyone: None,
            tools: None,
            ask: None,
        };
        engine.grant(grant).await?;
    }
    Ok(())
}
