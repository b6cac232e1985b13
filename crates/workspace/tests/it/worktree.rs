//! Saving whatever an agent leaves in its folder, and keeping out what must not be saved.

use tugline_core::Code;
use tugline_workspace::{Merge, Saved};

use crate::project::{PLANT_TRAPS, Project, assert_fails};

#[tokio::test]
async fn saves_the_files_whatever_the_agent_did() {
    let cases = [
        ("git add c; git commit -qm mine", "a b c"),
        ("git switch -qc other; git rm -q b; git commit -qm mine", "a c"),
        ("rm -rf .git", "a b c"),
        ("echo junk | tee .git/HEAD .git/index .git/config; touch .git/index.lock", "a b c"),
        ("rm -rf .git/refs; touch .git/refs", "a b c"),
        ("rm -rf .git; echo 'gitdir: /nowhere' > .git", "a b c"),
        ("rm -rf .git; ln -s ~/outside .git", "a b c"),
        ("rm -rf .git/info .git/HEAD; ln -s ~/outside .git/info; mkfifo .git/HEAD", "a b c"),
        (
            "git init -q n; git init -q n/m; git init -q empty; touch n/x n/m/y n/z; echo z > n/.gitignore",
            "a b c n/.gitignore n/m/y n/x",
        ),
        ("rm b; git init -q b; touch b/x; git -C b add x; git -C b commit -qm x", "a b/x c"),
        ("rm b; ln -s ~/outside b", "a b c"),
        ("touch -- -x '*' ':(top)é' $'new\\nline'", "* -x :(top)é a b c new\nline"),
    ];
    let project = Project::new("mkdir ~/outside");
    let (mirror, start) = project.import(false).await;
    for (script, files) in cases {
        let worktree = mirror.worktree(script, &start, &[]).await.unwrap();
        project.agent(&worktree, &format!("echo c > c; {script}"));
        let saved = worktree.save("Work").await.unwrap();
        assert_eq!(project.files_in(&saved.commit), files, "{script}");
        assert_eq!(mirror.tip(script).await.unwrap().as_ref(), Some(&saved.commit));
        let view =
            project.agent(&worktree, "git status -s -uno; git log --format='%s by %an'; ls -A ~/outside");
        assert_eq!(view, "Work by Tugline\nfirst by Ada", "{script}");
        assert_eq!(worktree.save("Again").await.unwrap(), saved);
    }
    project.assert_sound();
}

#[tokio::test]
async fn copes_with_paths_that_change_kind() {
    let project =
        Project::new("mkdir d ~/outside; echo x | tee d/x ~/outside/x; git add .; git commit -qm d");
    let (_, _, worktree) = project.mission(&[]).await;
    let script = "rm -r a b d; mkfifo a; mkdir b .GIT; touch b/y .GIT/z; ln -s ~/outside d";
    project.agent(&worktree, script);
    worktree.discard_changes().await.unwrap();
    assert_eq!(
        project.agent(&worktree, "cat b d/x ~/outside/x; test -f a; test ! -L d; rm -r .GIT"),
        "b\nx\nx"
    );
    project.agent(&worktree, script);
    assert_eq!(project.files_in(&worktree.save("Work").await.unwrap().commit), "b/y d");
}

#[tokio::test]
async fn the_agent_cannot_make_the_server_run_code() {
    let project = Project::new(
        "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; git commit -qm sub",
    );
    let (mirror, start, worktree) = project.mission(&[]).await;
    let nested = format!("git init -q; echo x > x; git add x; git commit -qm x; {PLANT_TRAPS}\ntouch x");
    let plant =
        format!("for n in sub nested; do (mkdir -p $n; cd $n; {nested}) done; {PLANT_TRAPS}\necho c > b");
    let other = project.task(&mirror, "other", &start, "echo d > d").await;
    project.agent(&worktree, &plant);
    let saved = worktree.bring_in(&other, "Merge").await.unwrap();
    assert_eq!(project.files_in(&saved.commit), ".gitattributes a b d nested/.gitattributes nested/x sub");
    project.agent(&worktree, PLANT_TRAPS);
    worktree.discard_changes().await.unwrap();
    project.agent(&worktree, PLANT_TRAPS);
    worktree.reset_to(&start).await.unwrap();
    assert!(!project.home.join("ran").exists());
    project.agent(&worktree, "git -C sub status </dev/null; test -e ~/ran");
}

#[tokio::test]
async fn copied_and_set_up_files_stay_in_the_folder_and_out_of_commits() {
    let project = Project::new(
        "echo built > .gitignore; mkdir real; touch real/x; ln -s real link; git add .; git commit -qm more
         echo secret | tee .env b real/key; chmod 600 .env",
    );
    let (mirror, start, worktree) = project.mission(&[".env", "./b", "link/key"]).await;
    assert!(!worktree.is_prepared());
    project.agent(&worktree, "mkdir -p node_modules/x out; touch node_modules/x/y 'out/[a] *' built");
    worktree.mark_prepared(None).await.unwrap();
    assert!(worktree.is_prepared());
    assert_eq!(project.agent(&worktree, "git status -s; stat -c %a .env"), "600");

    project.task(&mirror, "subtask", &start, "echo s > s").await;
    mirror.merge("subtask", "mission", "Merge").await.unwrap();
    project.agent(
        &worktree,
        "echo '!*' > .gitignore; touch node_modules/later out/mine; echo more >> b; git add -Af",
    );
    let saved = worktree.save("Work").await.unwrap();
    assert_eq!(project.files_in(&saved.commit), ".gitignore a b link out/mine real/x s");
    assert_eq!(project.in_mirror(&format!("git log -p {} | grep -c secret || true", saved.commit)), "0");

    worktree.discard_changes().await.unwrap();
    worktree.reset_to(&start).await.unwrap();
    let left = project.agent(&worktree, "cat .env b link/key; ls built node_modules/x/y out/*");
    assert_eq!(left, "secret\nsecret\nmore\nsecret\nbuilt\nnode_modules/x/y\nout/[a] *");
}

#[tokio::test]
async fn refuses_files_that_cannot_be_copied() {
    let project = Project::new("touch ~/private; ln -s ~/private link; mkdir folder");
    let (mirror, start) = project.import(false).await;
    let absolute = project.home.join("private");
    let cases = [
        ("../private", Code::InvalidInput),
        (absolute.to_str().unwrap(), Code::InvalidInput),
        ("link", Code::InvalidInput),
        (".git/config", Code::InvalidInput),
        (".env", Code::SetupFailed),
        ("folder", Code::SetupFailed),
    ];
    for (name, code) in cases {
        assert_fails(mirror.worktree("task", &start, &[name.into()]).await, code, name);
    }
    assert_fails(mirror.worktree("task", "--all", &[]).await, Code::NotFound, "--all");
    assert_eq!(mirror.tip("task").await.unwrap(), None);
}

#[tokio::test]
async fn reopens_as_it_is_and_recreates_from_the_branch() {
    let project = Project::new("touch .env");
    let (_, _, worktree) = project.mission(&[".env"]).await;
    worktree.mark_prepared(None).await.unwrap();
    project.agent(&worktree, "echo later > b; git stash -q; touch saved");
    worktree.save("Work").await.unwrap();
    project.agent(&worktree, "touch unsaved; git add unsaved");

    let (_, _, worktree) = project.mission(&[".env"]).await;
    assert!(worktree.is_prepared());
    assert_eq!(project.agent(&worktree, "git stash pop -q; git status -s"), " M b\nA  unsaved");

    project.agent(&worktree, "rm -rf \"$PWD\"");
    assert_fails(worktree.save("Work").await, Code::Environment, "deleted");
    let (_, _, worktree) = project.mission(&[".env"]).await;
    assert!(!worktree.is_prepared());
    assert_eq!(project.agent(&worktree, "echo $(ls -A); git status -s"), ".env .git a b saved");
}

#[tokio::test]
async fn discards_what_a_verify_command_left() {
    let project = Project::new("echo target > .gitignore; git add .; git commit -qm ignore");
    let (_, _, worktree) = project.mission(&[]).await;
    project.agent(&worktree, "echo work > b");
    let saved = worktree.save("Work").await.unwrap();
    project.agent(
        &worktree,
        "echo oops > b; rm a; mkdir -p target x/y; touch target/t x/y/z hidden; echo y > x/.gitignore
         echo hidden >> .gitignore; git init -q n; touch n/file",
    );
    worktree.discard_changes().await.unwrap();
    assert_eq!(project.agent(&worktree, "echo * n/* target/*; cat b"), "a b n target n/* target/t\nwork");
    assert_eq!(worktree.save("Nothing").await.unwrap(), saved);
}

#[tokio::test]
async fn follows_the_users_head() {
    let project = Project::new("");
    let (mirror, _, worktree) = project.mission(&[]).await;
    project.agent(&worktree, "touch stray; echo oops > a");
    project.user("git mv b c; git commit -q --amend -m rewritten");
    let (_, head) = project.import(false).await;
    worktree.reset_to(&head).await.unwrap();
    assert_eq!(project.agent(&worktree, "echo *; git status -s; git log --format=%s"), "a c\nrewritten");
    assert_eq!(mirror.tip("mission").await.unwrap(), Some(head));
}

#[tokio::test]
async fn saving_takes_in_merged_subtasks() {
    let project = Project::new("");
    let (mirror, start, worktree) = project.mission(&[]).await;
    project.task(&mirror, "one", &start, "rm b; touch one").await;
    let Merge::Merged(commit) = mirror.merge("one", "mission", "Merge").await.unwrap() else { panic!() };
    assert_eq!(worktree.save("Nothing").await.unwrap(), Saved { commit, conflicts: vec![] });

    project.task(&mirror, "two", &start, "sed -i s/1/first/ a").await;
    mirror.merge("two", "mission", "Merge").await.unwrap();
    project.agent(&worktree, "sed -i s/9/last/ a");
    let saved = worktree.save("Work").await.unwrap();
    assert!(saved.conflicts.is_empty());
    let view = project.agent(&worktree, "echo * $(cat a); git status -s; git rev-parse HEAD");
    assert_eq!(view, format!("a one first 2 3 4 5 6 7 8 last\n{}", saved.commit));
}

#[tokio::test]
async fn conflicts_are_listed_until_their_markers_are_gone() {
    let project = Project::new("echo '<<<<<<< HEAD' > about-conflicts; git add .; git commit -qm docs");
    let (mirror, start, worktree) = project.mission(&[]).await;
    project.task(&mirror, "subtask", &start, "echo theirs | tee a b").await;
    mirror.merge("subtask", "mission", "Merge").await.unwrap();
    project.agent(&worktree, "echo ours > a; rm b");
    assert_eq!(worktree.save("Work").await.unwrap().conflicts, ["a", "b"]);
    project.agent(&worktree, "grep ours a; grep theirs a; rm -rf \"$PWD\"");
    let (_, _, worktree) = project.mission(&[]).await;
    assert_eq!(worktree.save("Nothing").await.unwrap().conflicts, ["a"]);
    project.agent(&worktree, "mv a moved");
    assert_eq!(worktree.save("Move").await.unwrap().conflicts, ["moved"]);
    project.agent(&worktree, "echo both > moved");
    assert!(worktree.save("Resolve").await.unwrap().conflicts.is_empty());
}

#[tokio::test]
async fn a_subtask_resolves_its_conflict_and_then_merges() {
    let project = Project::new("");
    let (mirror, start) = project.import(false).await;
    let mission = project.task(&mirror, "mission", &start, "echo mission > b").await;
    project.task(&mirror, "subtask", &start, "echo subtask > b").await;
    assert_eq!(mirror.merge("subtask", "mission", "Merge").await.unwrap(), Merge::Conflict(vec!["b".into()]));
    assert_eq!(mirror.tip("mission").await.unwrap(), Some(mission.clone()));

    let worktree = mirror.worktree("subtask", &start, &[]).await.unwrap();
    project.agent(&worktree, "touch unsaved");
    let brought = worktree.bring_in(&mission, "Update").await.unwrap();
    assert_eq!(brought.conflicts, ["b"]);
    assert_eq!(worktree.bring_in(&mission, "Update").await.unwrap(), brought);
    project.agent(&worktree, "grep ======= b; echo both > b");
    assert!(worktree.save("Resolve").await.unwrap().conflicts.is_empty());
    let merged = mirror.merge("subtask", "mission", "Merge").await.unwrap();
    assert_eq!(project.in_mirror("git show mission:b mission:unsaved"), "both");
    assert_eq!(mirror.merge("subtask", "mission", "Merge").await.unwrap(), merged);
    assert_fails(mirror.merge("unknown", "mission", "Merge").await, Code::NotFound, "unknown");
}

#[tokio::test]
async fn scratch_folders_last_and_any_key_stays_inside() {
    let project = Project::from_nothing("");
    let mut folders = Vec::new();
    for key in ["task", "Task", "../task", "", "..", &"k".repeat(500)] {
        let folder = project.workspaces.scratch(key).await.unwrap();
        project.run(&folder, "test ! -e file; touch file");
        assert!(project.workspaces.scratch(key).await.unwrap().join("file").exists());
        folders.push(folder.canonicalize().unwrap());
    }
    assert!(folders.iter().all(|folder| folder.parent() == folders[0].parent()));
}
