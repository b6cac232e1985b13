//! Reads as much of Markdown as the docs use: fenced blocks, code spans, links and headings.

use std::{fs, mem, path::Path};

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

pub struct Page {
    /// Its path in the checkout.
    pub name: String,
    pub text: String,
    pub blocks: Vec<Block>,
    prose: String,
}

pub struct Block {
    language: String,
    /// A name after the language, under which the page's commands find the block.
    pub file: Option<String>,
    pub text: String,
}

pub struct Line {
    pub command: String,
    pub comment: String,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let docs = checkout().join("docs").read_dir().unwrap();
        let docs = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
        let mut names = Vec::from_iter(docs.filter(|name| name.ends_with(".md")).chain(["README.md".into()]));
        names.sort();
        names.iter().map(|name| Self::read(name)).collect()
    }

    pub fn read(name: &str) -> Self {
        let text = fs::read_to_string(checkout().join(name)).unwrap();
        let (mut blocks, mut prose, mut open) = (Vec::new(), String::new(), None::<Block>);
        for line in text.split_inclusive('\n') {
            match (line.trim().strip_prefix("```"), &mut open) {
                (Some(_), Some(_)) => blocks.extend(open.take()),
                (Some(label), None) => {
                    let mut words = label.split_whitespace().map(str::to_owned);
                    let language = words.next().unwrap_or_default();
                    open = Some(Block { language, file: words.next(), text: String::new() });
                }
                (None, Some(block)) => block.text += line,
                (None, None) => prose += line,
            }
        }
        assert!(open.is_none() && prose.matches('`').count() % 2 == 0, "{name} leaves some code open");
        Self { name: name.to_owned(), text, blocks, prose }
    }

    pub fn code_spans(&self) -> impl Iterator<Item = String> {
        self.prose.split('`').skip(1).step_by(2).map(|span| span.replace('\n', " "))
    }

    pub fn links(&self) -> Vec<String> {
        let outside_code = String::from_iter(self.prose.split('`').step_by(2));
        outside_code.split("](").skip(1).map(|rest| rest.split(')').next().unwrap().to_owned()).collect()
    }

    /// As GitHub makes them.
    pub fn anchors(&self) -> Vec<String> {
        let anchor = |heading: &str| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
        };
        self.prose.lines().filter(|line| line.starts_with('#')).map(anchor).collect()
    }

    pub fn commands(&self) -> impl Iterator<Item = Line> {
        self.blocks.iter().flat_map(Block::commands)
    }
}

impl Block {
    /// A block in another language can hide none, since a line that looks like a command counts in any.
    pub fn commands(&self) -> Vec<Line> {
        let (mut commands, mut begun) = (Vec::new(), String::new());
        for line in self.text.lines().map(str::trim) {
            let line = match line.strip_prefix("$ ") {
                Some(typed) => typed,
                None if !begun.is_empty() || ["sh", "bash"].contains(&&*self.language) => line,
                None if line.starts_with("tugline ") || line.starts_with("curl ") => line,
                None => continue,
            };
            begun += line.trim_end_matches('\\');
            if line.ends_with('\\') {
                continue;
            }
            let whole = format!(" {}", mem::take(&mut begun));
            let (command, comment) = whole.split_once(" # ").unwrap_or((&whole, ""));
            if !command.trim().is_empty() {
                commands.push(Line { command: command.trim().to_owned(), comment: comment.to_owned() });
            }
        }
        commands
    }
}
