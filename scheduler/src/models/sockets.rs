//! Readiness against waiting, draining and closing.

use std::cell::Cell;
use std::sync::Arc;

use super::{new_task, spawn_with};
use crate::lane::LaneId;
use crate::queues::TaskRef;
use crate::sockets::{Event, Socket, SocketToken};
use crate::{Cause, Interest, Readiness, Wait};

const FD: i32 = 7;

/// Returns the answer, and the token if this call registered the descriptor.
fn wait_to_read(socket: &Socket, task: TaskRef) -> (Readiness, Option<SocketToken>) {
    let registered = Cell::new(None);
    let readiness = socket.wait_ready(FD, Interest::Read, task, |token| {
        registered.set(Some(token));
        Ok(LaneId(0))
    });
    (readiness.unwrap(), registered.get())
}

/// A socket with a waiter that has timed out and not yet said so.
fn registered_socket() -> (Arc<Socket>, SocketToken) {
    let socket = Socket::default();
    let token = wait_to_read(&socket, new_task()).1.unwrap();
    (Arc::new(socket), token)
}

/// Reports the socket readable. Returns whether that queued a task.
fn report(socket: &Socket, token: SocketToken) -> bool {
    let mut queued = false;
    let event = Event { token, ready: [true, false], irregular: [false; 2] };
    socket.deliver(&event, |task| queued |= task.wake().is_some());
    queued
}

fn edge_against_wait(heed_ready: bool) {
    loom::model(move || {
        let (socket, token) = registered_socket();
        let poller = spawn_with(&socket, move |socket| report(socket, token));
        let task = new_task();
        let is_pending = wait_to_read(&socket, task).0 == Readiness::Pending;
        let waits = (is_pending || !heed_ready) && task.begin_wait(Wait::untimed(Cause::Io));
        assert_eq!(poller.join().unwrap(), waits, "an edge was lost");
    });
}

#[test]
fn an_edge_against_a_wait() {
    edge_against_wait(true);
}

#[test]
#[should_panic = "an edge was lost"]
fn waiting_in_spite_of_a_remembered_edge_is_caught() {
    edge_against_wait(false);
}

#[test]
fn an_edge_against_a_short_read() {
    loom::model(|| {
        let (socket, token) = registered_socket();
        assert!(socket.begin_attempt(Interest::Read));
        let poller = spawn_with(&socket, move |socket| report(socket, token));
        socket.note_drained(Interest::Read);
        poller.join().unwrap();
        assert!(socket.begin_attempt(Interest::Read));
    });
}

#[test]
fn an_edge_against_a_close_wakes_the_waiter_once_and_spares_the_next_socket() {
    loom::model(|| {
        let (socket, token) = registered_socket();
        let (task, successor) = (new_task(), new_task());
        assert_eq!(wait_to_read(&socket, task).0, Readiness::Pending);
        assert!(task.begin_wait(Wait::untimed(Cause::Io)));
        let poller = spawn_with(&socket, move |socket| report(socket, token));

        let mut queued_by_close = false;
        socket.forget(|_| (), |task| queued_by_close |= task.wake().is_some());
        let (readiness, new_token) = wait_to_read(&socket, successor);
        assert!(readiness == Readiness::Pending && new_token.is_some());
        assert!(successor.begin_wait(Wait::untimed(Cause::Io)));

        assert_ne!(poller.join().unwrap(), queued_by_close);
        assert!(successor.waiting().is_some());
    });
}
