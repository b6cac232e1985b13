//! Encrypts what must be stored unmasked: provider keys, and what models read and write.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::Path,
};

use argon2::Argon2;
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305, XNonce,
    aead::{Aead, Payload},
};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tugline_core::{Code, Error, OnPath, Result};
use tugline_store::{Reader, Store};

use crate::Config;

pub(crate) const KEY_FILE: &str = "vault.key";
const NONCE_BYTES: usize = 24;
const SALT: &str = "vault_salt";
/// A value sealed with the first key, by which a wrong one is noticed before it seals anything.
const CHECK: &str = "vault_check";

pub(crate) struct Vault(XChaCha20Poly1305);

/// What a database keeps in order to know its key. It gives the key away no more than any sealed value does.
#[derive(Serialize, Deserialize)]
pub(crate) struct Keyhole {
    salt: String,
    check: String,
}

impl Keyhole {
    pub const META: [&str; 2] = [SALT, CHECK];

    pub fn of(db: &Reader) -> Result<Option<Self>> {
        Ok(db.meta(SALT)?.zip(db.meta(CHECK)?).map(|(salt, check)| Self { salt, check }))
    }

    pub fn takes(&self, secret: &str) -> bool {
        self.open(secret).is_some()
    }

    fn open(&self, secret: &str) -> Option<Vault> {
        let vault = Vault::derive(secret, &self.salt).ok()?;
        vault.unseal::<()>(CHECK, &hex::decode(&self.check).ok()?).ok().map(|()| vault)
    }
}

impl Vault {
    pub async fn open(store: &Store, config: &Config) -> Result<Self> {
        let fresh_salt = random_hex()?;
        let keyhole = store.read(Keyhole::of).await?;
        let path = config.home.join(KEY_FILE);
        let wrong_key = || {
            Error::new(
                Code::Vault,
                "The vault key is missing, or is not the one that this database was set up with.",
                format!("Set TUGLINE_VAULT_KEY to that key or passphrase, or restore {}.", path.display()),
            )
        };
        let secret = match &config.vault_key {
            Some(secret) => secret.expose_secret().trim().to_owned(),
            None => read_or_create(&path, || match keyhole {
                None => random_hex(),
                Some(_) => Err(wrong_key()),
            })?,
        };
        if let Some(keyhole) = keyhole {
            return keyhole.open(&secret).ok_or_else(wrong_key);
        }
        let vault = Self::derive(&secret, &fresh_salt)?;
        let check = hex::encode(vault.seal(CHECK, &())?);
        let first = store.write(move |tx| {
            let first = tx.meta(CHECK)?.is_none();
            if first {
                tx.set_meta(SALT, &fresh_salt)?;
                tx.set_meta(CHECK, &check)?;
            }
            Ok(first)
        });
        // Two nodes that start together must end up with one salt.
        if first.await? { Ok(vault) } else { Box::pin(Self::open(store, config)).await }
    }

    /// 64 hexadecimal digits are the key itself. Anything else is a passphrase.
    fn derive(secret: &str, salt: &str) -> Result<Self> {
        let mut key = [0; 32];
        if hex::decode_to_slice(secret, &mut key).is_err() {
            Argon2::default()
                .hash_password_into(secret.as_bytes(), salt.as_bytes(), &mut key)
                .map_err(Error::internal)?;
        }
        Ok(Self(XChaCha20Poly1305::new(&key.into())))
    }

    /// The result opens only under the same `owner`, so it cannot be moved to another row.
    pub fn seal(&self, owner: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        let nonce = random::<NONCE_BYTES>()?;
        let plain = serde_json::to_vec(value).map_err(Error::internal)?;
        let sealed = self.0.encrypt(&XNonce::from(nonce), Payload { msg: &plain, aad: owner.as_bytes() });
        Ok([&nonce[..], &sealed.map_err(Error::internal)?].concat())
    }

    pub fn unseal<T: DeserializeOwned>(&self, owner: &str, sealed: &[u8]) -> Result<T> {
        let plain = sealed.split_first_chunk::<NONCE_BYTES>().and_then(|(nonce, body)| {
            self.0.decrypt(&XNonce::from(*nonce), Payload { msg: body, aad: owner.as_bytes() }).ok()
        });
        plain.and_then(|plain| serde_json::from_slice(&plain).ok()).ok_or_else(|| {
            Error::new(
                Code::Vault,
                format!("What was stored for {owner} is damaged."),
                "Set the key again or retry the task, or restore the database from a backup.",
            )
        })
    }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(Error::internal)?;
    Ok(bytes)
}

/// 256 random bits.
pub fn random_hex() -> Result<String> {
    random::<32>().map(hex::encode)
}

/// Reads a one-line file, or creates it with what `make` gives.
pub fn read_or_create(path: &Path, make: impl FnOnce() -> Result<String>) -> Result<String> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(text.trim().to_owned()),
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            let text = make()?;
            write_private_file(path, &text).map(|()| text)
        }
        Err(cause) => Err(Error::io(format!("read {}", path.display()), &cause)),
    }
}

/// Writes a file that only its owner can read. It appears whole and on disk, or not at all.
pub fn write_private_file(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        fs::File::open(folder)?.sync_all()
    };
    write().on("write", path)
}
