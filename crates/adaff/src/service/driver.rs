//! The loop around one run's engine: apply what has happened, write it down, and only then act.

use super::journal::{Content, Heading, Opening, Place, Standing};
use super::steering::Steering;
use super::{State, binder, calls, now, replay, runner};
use crate::engine::{Action, Engine, Entry, Event, Millis};
use crate::{limits, plan::Plan};
use soapbox_protocol::adaff::{Run, RunStatus};
use soapbox_protocol::broker::{self, EventKind};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::collections::VecDeque;
use std::{sync::Arc, time::Duration};
use tokio::sync::{mpsc::UnboundedReceiver, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout_at};

type Answer = oneshot::Sender<Result<Run, Error>>;

/// What a request wants of a run. If its answer is dropped, the run has left this node.
pub(super) enum Order {
    Describe(Answer),
    /// Describe it once it has ended or parked.
    Await(Answer),
    Steer(Steering, Answer),
}

/// A run that is in no journal yet.
pub(super) struct Begin {
    pub(super) heading: Heading,
    pub(super) span: Option<soapbox_platform::Span>,
    pub(super) opening: Opening,
    pub(super) engine: Engine,
    pub(super) plan: Arc<Plan>,
    /// Told whether its first page was stored. Dropped if there is a run of that id already.
    pub(super) stored: oneshot::Sender<Result<(), Error>>,
}

/// Why a driver stops.
enum End {
    /// The run needs no owner, or has another.
    Released,
    /// The node is stopping, and the run stays in its will.
    Left,
    /// The journal may not end as the driver thought.
    Astray,
}

struct Driver {
    state: Arc<State>,
    heading: Heading,
    plan: Arc<Plan>,
    engine: Engine,
    /// As of the last write.
    status: RunStatus,
    place: Place,
    /// Applied, and not yet written.
    unwritten: Content,
    /// What that has led to.
    actions: VecDeque<Action>,
    calls: JoinSet<Entry>,
    /// When this run last made sure that the node's catalog was up to date.
    caught_up: Option<Instant>,
    /// That of the whole run, on the node where it began.
    _span: Option<soapbox_platform::Span>,
}

/// Drives a run until it needs this node no longer.
pub(super) async fn drive(
    state: Arc<State>,
    id: Name,
    begin: Option<Box<Begin>>,
    mut orders: UnboundedReceiver<Order>,
) {
    let mut end = match begin {
        Some(begin) => Driver::begin(Arc::clone(&state), *begin, &mut orders).await,
        None => End::Astray,
    };
    while let End::Astray = end {
        if state.stopping.is_cancelled() {
            return;
        }
        end = match Box::pin(Driver::take_over(&state, &id, &orders)).await {
            Ok(Some(driver)) => Box::pin(driver.run(&mut orders)).await,
            Ok(None) => End::Released,
            Err(error) if error.code == ErrorCode::NotFound => End::Released,
            Err(error) if matches!(error.code, ErrorCode::Unavailable | ErrorCode::Full) => {
                sleep(limits::STORE_PAUSE).await;
                End::Astray
            }
            Err(error) => {
                tracing::error!(%error, "the run cannot go on here, and is left for the next node");
                End::Left
            }
        };
    }
    if let End::Released = end {
        state.runner.release(&id);
    }
}

impl Driver {
    fn new(state: Arc<State>, heading: Heading, plan: Arc<Plan>, engine: Engine, place: Place) -> Self {
        let (unwritten, actions, calls) = (Content::default(), VecDeque::new(), JoinSet::new());
        Self {
            state,
            heading,
            plan,
            status: engine.status(),
            engine,
            place,
            unwritten,
            actions,
            calls,
            caught_up: None,
            _span: None,
        }
    }

    async fn begin(state: Arc<State>, begin: Begin, orders: &mut UnboundedReceiver<Order>) -> End {
        let Begin { span, heading, opening, engine, plan, stored } = begin;
        let at = heading.started;
        let mut driver = Self::new(state, heading, plan, engine, Place::default());
        driver._span = span;
        driver.unwritten.opening = Some(opening);
        driver.apply(Entry { at, event: Event::Started });
        match driver.commit().await {
            Ok(true) => {
                drop(stored.send(Ok(())));
                driver.run(orders).await
            }
            Ok(false) => End::Astray,
            Err(error) => {
                drop(stored.send(Err(error)));
                End::Astray
            }
        }
    }

    /// `None` if the run has a live owner, or needs none.
    async fn take_over(
        state: &Arc<State>,
        id: &Name,
        orders: &UnboundedReceiver<Order>,
    ) -> Result<Option<Self>, Error> {
        let _turn = state.runner.replays.acquire().await;
        let covers = state.journal.find(id).await?;
        let last = covers.last();
        let is_free = if last.standing.idle {
            !orders.is_empty() && !last.standing.is_closed()
        } else {
            last.runner == state.platform.node() || !state.runner.is_alive(&last.runner).await?
        };
        if !is_free {
            return Ok(None);
        }
        let replay::Replayed { engine, plan, .. } = replay::replay(state, &covers, false).await?;
        runner::write_will(state, Some(id)).await?;
        let mut driver = Self::new(Arc::clone(state), covers.head.heading.clone(), plan, engine, covers.place());
        driver.apply(Entry { at: now(), event: Event::Recovered });
        Ok(Some(driver))
    }

    async fn run(mut self, orders: &mut UnboundedReceiver<Order>) -> End {
        let (mut asking, mut waiting) = (Vec::<Answer>::new(), Vec::<Answer>::new());
        let stopping = self.state.stopping.clone();
        loop {
            if !matches!(self.commit().await, Ok(true)) {
                return End::Astray;
            }
            let status = self.engine.status();
            if std::mem::replace(&mut self.status, status) != status && status == RunStatus::Parked {
                self.tell_of_parking();
            }
            if status != RunStatus::Running {
                asking.append(&mut waiting);
            }
            for answer in asking.drain(..) {
                drop(answer.send(Ok(self.heading.describe(&self.engine))));
            }
            let is_stopping = stopping.is_cancelled();
            if orders.is_empty() && self.engine.is_idle() {
                return End::Released;
            }
            if orders.is_empty() && is_stopping && self.calls.is_empty() {
                return End::Left;
            }

            // A tick can begin a call.
            let wake_at = self.engine.wake_at().filter(|_| !is_stopping);
            tokio::select! {
                // A reply that is here already is not late.
                biased;
                Some(ended) = self.calls.join_next() => {
                    let (mut ended, until) = (Some(ended), Instant::now() + limits::REPLY_LINGER);
                    while let Some(entry) = ended {
                        let Ok(entry) = entry.inspect_err(|cause| tracing::error!(%cause, "a call has failed")) else {
                            return End::Astray;
                        };
                        self.apply(entry);
                        ended = self.calls.try_join_next();
                        if ended.is_none() && self.actions.is_empty() {
                            ended = timeout_at(until, self.calls.join_next()).await.ok().flatten();
                        }
                    }
                }
                Some(order) = orders.recv() => match order {
                    Order::Describe(answer) => asking.push(answer),
                    Order::Await(answer) => {
                        waiting.retain(|answer| !answer.is_closed());
                        waiting.push(answer);
                    }
                    Order::Steer(steering, answer) => match steering.event(&self.heading.id, &Standing::of(&self.engine)) {
                        Ok(event) => {
                            if event == (Event::Resumed { settled: false }) {
                                Box::pin(self.mend()).await;
                            }
                            self.apply(Entry { at: now(), event });
                            asking.push(answer);
                        }
                        Err(error) => drop(answer.send(Err(error))),
                    },
                },
                at = alarm(wake_at) => self.apply(Entry { at, event: Event::Tick }),
                () = stopping.cancelled(), if !is_stopping => {}
            }
        }
    }

    fn tell_of_parking(&self) {
        let (Heading { id, process, .. }, why) = (&self.heading, self.engine.reason().unwrap_or_default());
        let mut event = broker::Event::now(EventKind::RunParked, format!("run {id} of {process} is parked: {why}"));
        event.run = Some(id.clone());
        self.state.platform.tell(event);
    }

    fn apply(&mut self, entry: Entry) {
        self.actions.extend(self.engine.apply(&entry));
        self.unwritten.entries.push(entry);
    }

    /// Applies the answers that have come. An entry with a later time would make them seem late.
    fn take_answers(&mut self) -> Result<(), Error> {
        while let Some(ended) = self.calls.try_join_next() {
            let ended = ended.inspect_err(|cause| tracing::error!(%cause, "a call has failed"));
            self.apply(ended.map_err(|cause| Error::new(ErrorCode::Internal, cause))?);
        }
        Ok(())
    }

    /// Binds, writes, and sends what that allows. False if another node has written to the journal.
    async fn commit(&mut self) -> Result<bool, Error> {
        let outgoing = self.bind().await?;
        let Some(at) = self.unwritten.entries.last().map(|entry| entry.at) else { return Ok(true) };
        let began = Instant::now();
        loop {
            let Some(sent) = self.write().await? else { return Ok(false) };
            // The node may have been frozen since, and lost the run. An empty page finds out.
            if outgoing.is_empty() || sent.elapsed() < limits::WRITE_TRUST {
                break;
            }
        }
        let delay = began.elapsed();
        let calls = Vec::from_iter(outgoing.iter().filter_map(|action| match action {
            Action::Call { request, .. } if delay > limits::SLOW_WRITE => Some(request.call),
            _ => None,
        }));
        // At the old time, so that nothing follows from it, and it can wait for the next page.
        if !calls.is_empty() {
            self.apply(Entry { at, event: Event::Delayed { calls, by: delay.as_millis() as Millis } });
        }
        outgoing.into_iter().for_each(|action| self.send(action));
        Ok(true)
    }

    /// Takes the actions that have no effect on a provider, and gives back the rest.
    async fn bind(&mut self) -> Result<Vec<Action>, Error> {
        let mut outgoing = Vec::new();
        while let Some(action) = self.actions.pop_front() {
            match action {
                // Left unbound, an activity is not begun, so the next owner is in no doubt about it.
                Action::Bind { .. } if self.state.stopping.is_cancelled() => {}
                Action::Bind { activity, task, tried } => {
                    self.catch_up().await;
                    let tried: Vec<_> = tried.iter().map(|binding| (Some(&binding.group), &binding.service)).collect();
                    let service = binder::choose(&self.state, &task, self.plan.process().groups(), &tried);
                    self.take_answers()?;
                    self.apply(Entry {
                        at: now(),
                        event: Event::Bound { activity, binding: service.map(calls::binding) },
                    });
                }
                Action::Silent(binding) => binder::report_silence(&self.state, &binding.group, &binding.service).await,
                call => outgoing.push(call),
            }
        }
        Ok(outgoing)
    }

    /// Lets a person set a run free by correcting a service's registration, as when its undo was left out.
    async fn mend(&mut self) {
        self.caught_up = None;
        self.catch_up().await;
        for old in self.engine.debtors() {
            let service = self.state.catalog.service(&old.group, &old.service);
            if let Some(binding) = service.and_then(|service| calls::mended(&old, service)) {
                self.apply(Entry { at: now(), event: Event::Mended { binding } });
            }
        }
    }

    async fn catch_up(&mut self) {
        if self.caught_up.is_none_or(|at| at.elapsed() > limits::CATALOG_TRUST) {
            if let Err(error) = Box::pin(self.state.catalog.catch_up()).await {
                tracing::debug!(%error, "binding by the catalog as it was last seen");
            }
            self.caught_up = Some(Instant::now());
        }
    }

    /// Gives back when the write that was acknowledged was sent. It gives up only on a run that has not begun.
    async fn write(&mut self) -> Result<Option<Instant>, Error> {
        let (content, standing) = (std::mem::take(&mut self.unwritten), Standing::of(&self.engine));
        let (journal, began) = (&self.state.journal, Instant::now());
        let (mut page, mut has_warned) = (None, false);
        loop {
            let sent = Instant::now();
            let attempt = async {
                let page = match &page {
                    Some(page) => page,
                    None => page.insert(journal.compose(self.place, &self.heading, &standing, &content).await?),
                };
                let next = journal.append(&self.heading.id, self.place, bytes::Bytes::clone(page)).await?;
                let may_be_lost =
                    Duration::from_millis(now().saturating_sub(self.heading.started)) > limits::WRITE_TRUST;
                let is_removed = may_be_lost && Box::pin(journal.is_removed(&self.heading.id, self.place)).await?;
                Ok(next.filter(|_| !is_removed))
            };
            let error: Error = match attempt.await {
                Ok(None) => return Ok(None),
                Ok(Some(place)) => {
                    self.place = place;
                    return Ok(Some(sent));
                }
                Err(error) => error,
            };
            if content.opening.is_some() && (!error.is_transient() || began.elapsed() > limits::OWNER_WAIT) {
                return Err(error);
            }
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(%error, "the run waits until its journal can be written");
            }
            sleep(limits::STORE_PAUSE).await;
        }
    }

    fn send(&mut self, action: Action) {
        let (state, trace) = (Arc::clone(&self.state), self.heading.traceparent.clone());
        match action {
            Action::Call { request, patience } => self.calls.spawn(async move {
                let outcome = state
                    .providers
                    .perform(&request.binding, &request.key, &request.input, patience, trace.as_deref())
                    .await;
                Entry { at: now(), event: Event::Replied { call: request.call, outcome } }
            }),
            Action::Undo { request, undo, key, output, timeout } => self.calls.spawn(async move {
                let undone = calls::Undone { key: &request.key, input: &request.input, output: &output };
                let outcome =
                    state.providers.undo(&request.binding, undo, &key, undone, timeout, trace.as_deref()).await;
                let error = calls::failure(outcome);
                Entry { at: now(), event: Event::Undone { call: request.call, undo, error } }
            }),
            Action::Bind { .. } | Action::Silent(_) => return,
        };
    }
}

/// Waits until `at`, if there is one, and gives back a time that is no earlier, whatever the clock has done meanwhile.
async fn alarm(at: Option<Millis>) -> Millis {
    let Some(at) = at else { return std::future::pending().await };
    sleep(Duration::from_millis(at.saturating_sub(now()))).await;
    now().max(at)
}
