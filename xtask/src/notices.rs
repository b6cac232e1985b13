//! The licences of the libraries that are built into a release, which ask that their text goes with it.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::{cargo, web};

const FILE_NAMES: [&str; 5] = ["licen", "copying", "copyright", "notice", "unlicense"];

pub fn collect() -> Result<String> {
    let mut text = String::from("Tugline is built with these libraries, each under its own licence.\n");
    for (name, folder) in crates()?.into_iter().chain(packages()?) {
        text += &format!("\n{:=<80}\n{name}\n", "");
        let mut files = fs::read_dir(&folder)?.map(|file| Ok(file?.path())).collect::<Result<Vec<_>>>()?;
        files.sort();
        for file in files.iter().filter(|file| is_licence(file)) {
            text += &format!("\n{}", String::from_utf8_lossy(&fs::read(file)?));
        }
    }
    Ok(text)
}

fn is_licence(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    file.is_file() && FILE_NAMES.iter().any(|start| name.starts_with(start))
}

/// Each is named with its terms, since some ship no text of them.
fn crates() -> Result<BTreeSet<(String, PathBuf)>> {
    let tree = ["tree", "--locked", "--package=tugline", "--edges=normal,no-proc-macro", "--prefix=none"];
    let tree = printed(cargo().args(tree).args(["--no-dedupe", "--format={p}, under {l}"]))?;
    let registries = fs::read_dir(Path::new(&std::env::var("CARGO_HOME")?).join("registry/src"))?;
    let registries = Vec::from_iter(registries.flatten().map(|registry| registry.path()));
    let with_folder = |line: &str| {
        let folder = line.split(',').next().unwrap_or_default().replacen(" v", "-", 1);
        let found = registries.iter().map(|registry| registry.join(&folder)).find(|path| path.is_dir());
        Ok((
            line.to_owned(),
            found.with_context(|| format!("the source of {folder} is not in Cargo's cache"))?,
        ))
    };
    tree.lines().filter(|line| !line.starts_with("tugline")).map(with_folder).collect()
}

fn packages() -> Result<BTreeSet<(String, PathBuf)>> {
    web::install_packages()?;
    let listed = printed(web::npm().args(["ls", "--omit=dev", "--all", "--parseable", "--long"]))?;
    let package = |line: &str| {
        let mut parts = line.split(':');
        let folder = PathBuf::from(parts.next()?);
        Some((parts.next()?.to_owned(), folder))
    };
    // The first is the app itself.
    Ok(listed.lines().skip(1).filter_map(package).collect())
}

fn printed(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
