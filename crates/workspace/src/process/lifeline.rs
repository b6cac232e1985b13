//! The socket between the server and one supervisor, which has its end as standard input.
//!
//! The server sends one message, which carries the program's own standard input and any lock that it runs under.
//! It closes its end to have the program ended. The supervisor answers with [`Report`]s.

use std::{
    fs::File,
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::fd::{AsFd, OwnedFd},
};

use rustix::{
    io::{FdFlags, fcntl_setfd},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
        SendFlags, recvmsg, sendmsg,
    },
};
use serde::{Deserialize, Serialize};

/// An exit code alone could not tell `exit 137` from SIGKILL, or `exit 127` from a missing program.
#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Started { group: i32 },
    NotStarted { errno: i32 },
    Ended { wait_status: i32 },
}

impl Report {
    pub fn send(&self, lifeline: impl AsFd) {
        if let Ok(message) = serde_json::to_vec(self) {
            // This fails only when the server has gone, and then nobody is left to tell.
            let _ = rustix::io::write(lifeline, &message);
        }
    }

    pub fn last(received: &[u8]) -> Option<Self> {
        serde_json::Deserializer::from_slice(received).into_iter().map_while(Result::ok).last()
    }
}

const ROOM_FOR_DESCRIPTORS: usize = rustix::cmsg_space!(ScmRights(2));

pub(super) fn hand_over(lifeline: impl AsFd, input: impl AsFd, lock: Option<&File>) -> io::Result<()> {
    let descriptors = Vec::from_iter([input.as_fd()].into_iter().chain(lock.map(File::as_fd)));
    let mut room = [MaybeUninit::uninit(); ROOM_FOR_DESCRIPTORS];
    let mut control = SendAncillaryBuffer::new(&mut room);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(lifeline, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(())
}

/// Gives the input, and the lock if there is one.
pub(super) fn take_over(lifeline: impl AsFd) -> io::Result<(OwnedFd, Option<OwnedFd>)> {
    let mut room = [MaybeUninit::uninit(); ROOM_FOR_DESCRIPTORS];
    let mut control = RecvAncillaryBuffer::new(&mut room);
    recvmsg(lifeline, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
    let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next() else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    let (input, lock) = (descriptors.next().ok_or(io::ErrorKind::UnexpectedEof)?, descriptors.next());
    lock.iter().chain([&input]).try_for_each(|descriptor| fcntl_setfd(descriptor, FdFlags::CLOEXEC))?;
    Ok((input, lock))
}
