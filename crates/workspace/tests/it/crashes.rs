//! Cuts operations short at each of their git calls, and checks that running them again ends the same way.

use std::{fs, os::unix::fs::PermissionsExt};

use tugline_core::{Code, Result};
use tugline_workspace::{Launcher, Repository, Workspaces};

use crate::{
    project::{Project, assert_fails},
    support::{launcher, within},
};

/// A launcher whose `git` is `script`, in which `$git` is the real one.
fn wrapping_git(project: &Project, script: &str) -> Launcher {
    let (folder, real) = (project.home.join("bin"), project.user("command -v git"));
    fs::create_dir(&folder).unwrap();
    // Another test's fork could hold a file that we wrote ourselves open, and then it could not be run.
    fs::write(folder.join("text"), format!("#!/bin/sh\ngit='{real}'\n{script}")).unwrap();
    project.run(&folder, "cp text git");
    fs::set_permissions(folder.join("git"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", folder.display(), project.user("echo $PATH"));
    launcher(&project.home, &[("PATH", &path), ("GIT_CONFIG_NOSYSTEM", "1")])
}

/// A mission's whole life. Each edit is made once, as an agent that resumes would.
async fn mission(project: &Project, launcher: &Launcher) -> Result<()> {
    let repository = Repository::open(launcher, &project.root).await?.leaving_out(&[".env".into()]);
    let mirror = Workspaces::new(launcher.clone(), project.home.join("ours")).mirror(&project.root).await?;
    let start = match mirror.tip("mission").await? {
        Some(tip) => tip,
        None => mirror.import(&repository, true).await?,
    };
    let mission = mirror.worktree("mission", &start, &[".env".into()]).await?;
    let subtask = mirror.worktree("subtask", &start, &[]).await?;
    project
        .agent(&subtask, "test -e ~/subtask || { sed -i s/1/first/ a; git init -q n; touch n/x ~/subtask; }");
    subtask.save("Subtask").await?;
    mirror.merge("subtask", "mission", "Merge").await?;
    project.agent(&mission, "test -e ~/mission || { sed -i s/9/last/ a; touch ~/mission; }");
    assert!(mission.save("Mission").await?.conflicts.is_empty());
    mirror.publish("mission", "done").await?;
    crate::project::merge(&mirror, &repository, None).await.map(drop)
}

/// Kills one git call, leaving the locks and the half-written file that a real kill could.
const KILL_ONE_CALL: &str = r#"
    echo >> ~/calls
    if [ "$(wc -l < ~/calls)" -ge "$(cat ~/fatal)" ] && mkdir ~/killed 2>/dev/null; then
        case "$GIT_DIR $*" in
            */ours/*"read-tree --reset -u "*" "*) : > a ;;
            */ours/*update-ref*) mkdir -p "$(dirname "$GIT_DIR/$2")"; touch "$GIT_DIR/$2.lock" ;;
            *) [ "$(( $(cat ~/fatal) % 2 ))" = 0 ] || "$git" "$@" ;;
        esac
        [ -z "$GIT_INDEX_FILE" ] || touch "$GIT_INDEX_FILE.lock"
        kill -9 $$
    fi
    exec "$git" "$@"
"#;

#[test]
fn a_mission_survives_the_death_of_any_git_call() {
    std::thread::scope(|threads| {
        for first in 1..=SHARES {
            threads.spawn(move || kill_calls_from(first));
        }
    });
}

/// How many threads share the calls to kill.
const SHARES: usize = 4;

#[tokio::main(flavor = "current_thread")]
async fn kill_calls_from(first: usize) {
    for fatal in (first..).step_by(SHARES) {
        let project = Project::new(&format!("echo dirty > b; touch .env; echo {fatal} > ~/fatal"));
        if mission(&project, &wrapping_git(&project, KILL_ONE_CALL)).await.is_ok() {
            assert!(fatal > 50 && !project.home.join("killed").exists(), "call {fatal} failed unnoticed");
            return;
        }
        mission(&project, &project.launcher).await.unwrap_or_else(|error| panic!("call {fatal}: {error}"));
        let result = project.user("echo $(cat a b) $(git ls-files); git status -s");
        assert_eq!(result, "first 2 3 4 5 6 7 8 last dirty a b n/x\n?? .env", "call {fatal}");
        project.assert_sound();
    }
}

#[tokio::test]
async fn a_checkout_that_was_cut_short_is_finished_but_not_over_later_edits() {
    let project = Project::new("");
    let (mirror, start) = project.import(false).await;
    project.task(&mirror, "mission", &start, "sed -i s/9/last/ a; echo new > b").await;
    project.user("seq 3 > a");
    assert_fails(project.merge(None).await, Code::Conflict, "your uncommitted work in a.");
    project.user("git checkout -q a");

    let dying = r#"case "$*" in "read-tree -m -u"*) seq 3 > a; rm b; kill -9 $$ ;; esac; exec "$git" "$@""#;
    let dying = Workspaces::new(wrapping_git(&project, dying), project.home.join("our dätä"));
    let (mirror, repository) = (dying.mirror(&project.root).await.unwrap(), project.repository().await);
    assert_fails(crate::project::merge(&mirror, &repository, None).await, Code::GitFailed, "signal 9");
    project.user("echo mine >> a");
    assert_fails(project.merge(None).await, Code::Conflict, "your uncommitted work in a.");
    project.user("seq 3 > a");
    project.merge(None).await.unwrap();
    assert_eq!(project.user("echo $(cat a b); git status -s"), "1 2 3 4 5 6 7 8 last new");
}

#[tokio::test]
async fn what_is_left_of_a_half_deleted_worktree_is_cleared() {
    let project = Project::new("");
    let (_, _, worktree) = project.mission(&[]).await;
    let draft = worktree.path().with_file_name("other.draft");
    fs::create_dir_all(draft.join("node_modules")).unwrap();
    project.workspaces.clear_drafts().await.unwrap();
    assert!(!draft.exists() && worktree.path().join("a").exists());
}

#[tokio::test]
async fn publishing_waits_for_a_live_lock_and_clears_one_that_a_crash_has_just_left() {
    let project = Project::new("touch .git/refs/heads/live.lock .git/refs/heads/left.lock");
    let (mirror, start, _) = project.mission(&[]).await;
    let holder = async {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        fs::remove_file(project.root.join(".git/refs/heads/live.lock")).unwrap();
    };
    tokio::join!(mirror.publish("mission", "live"), holder).0.unwrap();
    mirror.publish("mission", "left").await.unwrap();
    assert_eq!(["live", "left"].map(|name| project.user(&format!("git rev-parse {name}"))), [&*start; 2]);
}

#[tokio::test]
async fn a_save_that_does_not_fit_loses_nothing() {
    let project = Project::new("");
    let (_, start, worktree) = project.mission(&[]).await;
    project.agent(&worktree, "head -c 300000 /dev/urandom > big");
    let cramped = wrapping_git(&project, "ulimit -f 100; exec \"$git\" \"$@\"");
    let mirror = Workspaces::new(cramped, project.home.join("our dätä")).mirror(&project.root).await.unwrap();
    let failed = mirror.worktree("mission", &start, &[]).await.unwrap().save("Work").await;
    assert_fails(failed, Code::DiskFull, "disk is full");
    assert_eq!(project.files_in(&worktree.save("Work").await.unwrap().commit), "a b big");
    project.assert_sound();
}

#[tokio::test]
async fn a_failed_write_is_taken_for_a_full_disk_only_where_git_names_no_other_cause() {
    for (said, code, shown) in [
        ("error: unable to write file a", Code::DiskFull, "disk is full"),
        (
            "error: unable to write file objects/12/34: Permission denied",
            Code::GitFailed,
            "Permission denied",
        ),
    ] {
        let project = Project::new("");
        let (_, start, worktree) = project.mission(&[]).await;
        project.agent(&worktree, "echo new > c");
        let script =
            format!("case \"$*\" in *write-tree*) echo '{said}' >&2; exit 128;; esac; exec \"$git\" \"$@\"");
        let workspaces = Workspaces::new(wrapping_git(&project, &script), project.home.join("our dätä"));
        let mirror = workspaces.mirror(&project.root).await.unwrap();
        assert_fails(mirror.worktree("mission", &start, &[]).await.unwrap().save("Work").await, code, shown);
    }
}

/// A signal that reaches git just as it takes a lock leaves the lock behind. This makes that moment long.
const SLOW_TO_LOCK: &str = r#"
    case "$*" in "update-ref --stdin -m"*) touch .git/HEAD.lock; sleep 1.5; rm .git/HEAD.lock ;; esac
    exec "$git" "$@"
"#;

#[tokio::test]
async fn a_merge_that_is_cut_off_leaves_no_lock_in_the_users_repository() {
    let project = Project::new("");
    let (mirror, start) = project.import(false).await;
    let work = project.task(&mirror, "mission", &start, "echo new > b").await;
    let slow = Workspaces::new(wrapping_git(&project, SLOW_TO_LOCK), project.home.join("our dätä"));
    let slow = slow.mirror(&project.root).await.unwrap();
    tokio::select! {
        landed = slow.land("main", &start, &work) => panic!("{landed:?}"),
        () = within(20, "git takes its lock", || project.root.join(".git/HEAD.lock").exists()) => {}
    }
    assert!(mirror.land("main", &start, &work).await.unwrap());
    assert_eq!(project.user("git rev-parse @; git status -s; find .git -name '*.lock'"), work);
}
