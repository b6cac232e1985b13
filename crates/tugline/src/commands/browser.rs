//! Opens the web app, signed in.

use std::io::{self, IsTerminal};

use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use serde_json::{Value, json};
use tugline_core::Result;

use crate::{
    cli::ServeArguments,
    client::{Client, Need, route},
    home::Home,
    lock::Occupant,
    output::{Output, note},
    remote::Remote,
    serve::serve,
};

/// Uses the server that is running, or else becomes the server.
pub async fn open(home: Home, arguments: ServeArguments, output: Output) -> Result<()> {
    if let Some(remote) = Remote::of(&home)? {
        return print_link(Client::to(home, remote)?, output, true).await;
    }
    if matches!(home.enter().await?, Occupant::Server(_)) {
        return sign_in(home, output, true).await;
    }
    serve(&home, arguments, output, async |_| sign_in(home.clone(), output, true).await).await
}

pub async fn sign_in(home: Home, output: Output, opens_browser: bool) -> Result<()> {
    print_link(Client::connect(home, Need::Records).await?, output, opens_browser).await
}

async fn print_link(mut client: Client, output: Output, opens_browser: bool) -> Result<()> {
    let (here, public) = (client.url().to_owned(), client.public_url().await?);
    let mut link = async |site: &str| {
        let code: String = client.post(route(&["session", "codes"]), Value::Null).await?.field("code")?;
        Result::<String>::Ok(format!("{site}/?access_token={code}"))
    };
    // Each link works once, so the one that is printed is not the one that is opened.
    let (opened, printed) = (link(&here).await?, link(&here).await?);
    let elsewhere = match public {
        Some(site) => Some(link(&site).await?),
        None => None,
    };
    output.data(&json!({"signInUrl": printed, "publicSignInUrl": elsewhere}), || {
        let second = elsewhere.as_deref().map(for_another_device).unwrap_or_default();
        format!("This link signs a browser in, once, within ten minutes:\n{printed}{second}")
    });
    // The browser must outlive us, so it does not go through the launcher.
    if opens_browser && ::open::that_detached(opened).is_err() {
        note("No browser could be opened. Use the link above.");
    }
    Ok(())
}

/// On a terminal it comes with a code for a phone's camera, drawn for a dark background.
fn for_another_device(link: &str) -> String {
    let code =
        QrCode::with_error_correction_level(link, EcLevel::L).ok().filter(|_| io::stdout().is_terminal());
    let picture = code.map(|code| {
        code.render::<Dense1x2>().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build()
    });
    format!("\nThis one is for another device:\n{link}\n{}", picture.unwrap_or_default())
}
